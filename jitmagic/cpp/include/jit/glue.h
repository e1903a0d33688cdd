// What generated glue uses. It includes no container's header, and is part of every prelude.
#pragma once

#include <jitmagic_abi.h>

#include <exception>
#include <new>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include "array.h"
#include "glue/classes.h"
#include "glue/containers.h"
#include "glue/variables.h"
#include "glue/callbacks.h"
#include "glue/sharing.h"
