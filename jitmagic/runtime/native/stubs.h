// Addresses at which C++ can call a Python callable through a plain function pointer.
// A stub notes its number and jumps to the glue's function for that signature, which asks for it.
#pragma once

#define STUBS 4096
#define STUB_SIZE 16
#define HIDDEN __attribute__((used, visibility("hidden")))

HIDDEN __thread __attribute__((tls_model("initial-exec"))) long jitmagic_stub_number;
HIDDEN void* jitmagic_stub_entries[STUBS];
static PythonOwner* stub_owners[STUBS];

#if defined(JITMAGIC_ELF) && (defined(__x86_64__) || defined(__aarch64__))
#ifdef __x86_64__
#define STUB "movl $(. - jitmagic_stubs) / 16, %r11d; jmp 1f"
#define ENTER                                                                \
    "movq jitmagic_stub_number@gottpoff(%rip), %r10; movq %r11, %fs:(%r10);" \
    "leaq jitmagic_stub_entries(%rip), %r10; jmp *(%r10, %r11, 8)"
#else
#define STUB "mov x16, (. - jitmagic_stubs) / 16; b 1f"
#define ENTER                                                                 \
    "adrp x17, :gottprel:jitmagic_stub_number; ldr x17, [x17, "               \
    ":gottprel_lo12:jitmagic_stub_number];"                                   \
    "mrs x9, tpidr_el0; str x16, [x9, x17]; adrp x17, jitmagic_stub_entries;" \
    "add x17, x17, :lo12:jitmagic_stub_entries; ldr x17, [x17, x16, lsl 3]; br x17"
#endif
__asm__(
    ".pushsection .text; .balign 16; .globl jitmagic_stubs; .hidden jitmagic_stubs\n"
    "jitmagic_stubs: .rept 4096\n" STUB "\n.balign 16\n.endr\n1: " ENTER "\n.popsection");
__attribute__((visibility("hidden"))) extern char jitmagic_stubs[];
#else
static char* const jitmagic_stubs;
#endif

jitmagic_owner* jitmagic_called(void) {
    PythonOwner* owner = stub_owners[jitmagic_stub_number];
    if (!owner) fail_or_abort("access", "called a Python function that is gone");
    return &owner->base;
}

// For Python: the address of a stub for a converter, its glue's function and a callable, or 0.
COLD PyObject* open_stub(PyObject* module, PyObject* args) {
    static size_t next;  // they take turns, so that a stray call finds none
    Py_ssize_t converter, entry;
    PyObject* callable;
    if (!PyArg_ParseTuple(args, "nnO", &converter, &entry, &callable)) return NULL;
    for (size_t tries = jitmagic_stubs ? STUBS : 0; tries; tries--, next++) {
        size_t number = next % STUBS;
        if (stub_owners[number]) continue;
        if (!(stub_owners[number] = own(callable, 1))) return NULL;
        stub_owners[number]->converter = (Converter*)converter;
        stub_owners[number]->wants_arrays = arrays_given;
        jitmagic_stub_entries[number] = (void*)entry;
        return PyLong_FromVoidPtr(jitmagic_stubs + number * STUB_SIZE);
    }
    return PyLong_FromLong(0);
}

COLD PyObject* close_stub(PyObject* module, PyObject* address) {
    size_t number = ((char*)PyLong_AsVoidPtr(address) - jitmagic_stubs) / STUB_SIZE;
    PythonOwner* owner = stub_owners[number];
    stub_owners[number] = NULL;
    drop(&owner->base);
    Py_RETURN_NONE;
}
