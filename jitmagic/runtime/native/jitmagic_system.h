// What this operating system lets the runtime and a cell's support code do. See also system.h.
#pragma once

#ifdef __linux__
#define JITMAGIC_WRAPS            // the linker can send a cell's calls to the runtime
#define JITMAGIC_ELF              // which our assembly and our changes to return addresses assume
#define JITMAGIC_SIGNALS_THREADS  // a signal, or a timer's, can be aimed at one thread
#endif
