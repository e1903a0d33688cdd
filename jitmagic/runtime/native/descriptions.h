// How Python describes types and functions to this code. binding/descriptions.py mirrors it.
#pragma once

// One loaded binary.
typedef struct {
    jitmagic_catcher call;     // for the user's functions
    jitmagic_catcher convert;  // for conversions, which run while the GIL is held
    PyObject* sources;         // a dict of the cells' texts, by the names that compilers saw
    PyObject* kinds;           // a dict of the address of each polymorphic Kind, by its name's
    PyObject* types;           // keeps this and all of its converters alive
    bool releases_gil;
    bool checks_accesses;
    bool has_variables;
} Library;

// One bound class.
typedef struct {
    PyTypeObject* type;
    const Library* library;
    void (*destroy)(void*);
    jitmagic_thunk identify;
    size_t size;
    bool is_trivial;    // destroying one runs none of the user's code
    bool is_flat;       // its bytes are all that it is
    bool is_pythons;    // Python overrides its virtual functions
    PyObject* aiming;   // null, or bytes with the Spans in which it may point to something
    PyObject* upcasts;  // a dict of the functions that lead to each ancestor, by its layout
    PyObject* layout;   // null, or an interned str; with the same one, classes stand for each other
    PyObject* hosts;  // null, or a set that keeps other runs whose globals its objects may point to
} Kind;

typedef struct {
    char kind;  // as in NumPy: b, i, u, f, c or V
    int item_size;
    int ndim;  // -1 for any
    bool writable;
    bool fortran;
    bool strided;      // any strides will do that are whole elements
    PyObject* record;  // null, or the dtype of a struct
    int alignment;     // of a struct
} Layout;

// clang-format off
typedef enum {
    NOTHING, NUMBER, CHARACTER, TEXT, ENUMERATOR, BYTES,
    OBJECT, OBJECT_POINTER, NEW_OBJECT, BLANK, UNIQUE, REFERENCE,
    ELEMENT, ELEMENTS, ARRAY, BUILTIN_ARRAY,
    // The glue builds and splits these.
    STRING, BLOCK, NUMBERS, PARTS, OPTIONAL, VARIANT, SHARED, CALLABLE, FOREIGN,
} Method;
// clang-format on

// What may be done with a C++ value on its way to Python.
typedef enum { MOVE, COPY, BORROW } Mode;

// What follows a call that was given a mutable reference.
typedef enum { NO_WRITE, WRITE_CONTENTS, WRITE_IF_RESEATED } Write;

// One C++ type, in one direction.
typedef struct Converter {
    Method method;
    Mode mode;  // as a callback's argument
    Write write;
    size_t size;  // of the slot that holds a value
    Layout layout;
    const Py_ssize_t* shape;
    const struct Converter* const* parts;
    size_t part_count;
    const struct Converter* back;  // dumps the value for a Write
    const Library* library;
    const Kind* kind;
    jitmagic_thunk build, split, copy, move;
    void (*destroy)(void*);
    PyObject* type;        // of an enum; for PARTS, a list, tuple or dict, which needs no hook
    PyObject* unpack;      // None, or a function that prepares a Python value for loading
    PyObject* pack;        // None, or a function that finishes a dumped one
    PyObject* check;       // None, or a function that gives what to load, if writes can reach it
    PyObject* complain;    // of a signature: a function that raises for a wrong answer
    PyObject* write_back;  // None, or a function of the argument, its old value and its new one
    PyObject* as_array;    // None, or a function that makes a callback's argument an array
    bool needs_unload;
    bool points;   // a loaded value is a view of the Python one
    bool lends;    // of a signature: its arguments may refer to C++'s memory
    bool is_flat;  // a callback's argument that can be copied there and back
} Converter;

typedef struct {
    const Converter* converter;
    size_t offset;  // of its slot
    bool lent;      // C++ may keep a reference to its converted value
} Argument;

#define TEMPORARY "jitmagic.temporary"

// A lent argument. Python holds it in a capsule of that name.
typedef struct {
    const Converter* converter;
    PyObject* types;
    void* value;
    char memory[];
} Temporary;

typedef struct {
    const Library* library;
    void* callee;
    const jitmagic_thunk* thunks;  // by how many arguments are left out
    Py_ssize_t count, required;
    const Argument* arguments;
    const Converter* result;  // its slot comes first
    size_t size;              // of all the slots
    PyObject* names;          // a tuple with each parameter's name
    PyObject* defaults;       // a tuple with None or a function that makes the default
    PyObject* holders;        // a tuple of instances that any call can store pointers in
    PyObject* overlaps;       // None, or a function that checks the arguments; see overlaps.py
    PyObject* after;          // see lifetimes.py
    bool careful;             // it always needs careful.h
    bool finishes;            // `after` is needed even if no pointer has changed
    bool lends;               // an argument's address may be stored
    bool moves_pointers;      // one that is already stored may be copied or overwritten
    bool makes_holder;        // into the result
    bool relinks;             // relinking.h may do in place of `after`
    bool constructs;          // the result becomes the value of the first argument
    bool writes;              // some argument has a Write
    bool takes;               // loading takes objects from Python, so it needs a trial first
} Overload;

// Overloads are tried at each of these in turn, so that the one that loses least wins.
typedef enum { EXACT, WIDER, LOSSLESS, ANY } Level;

typedef struct {
    Level level;
    bool trial;
    PyObject* keep;  // null, or a list of what the loaded values point into
} Loading;

PER_THREAD bool arrays_given;  // to the call in progress

// These return null, with no error set, for an object that does not fit.
static void* load(const Converter* converter, PyObject* object, void* slot, Loading* loading);
static inline void unload(const Converter* converter, void* slot);
static PyObject* dump(const Converter* converter, void* value, Mode mode);

// A hook refuses by raising. An interrupt or a lack of memory is no refusal.
static void* refused(void) {
    if (PyErr_ExceptionMatches(PyExc_Exception) && !PyErr_ExceptionMatches(PyExc_MemoryError))
        PyErr_Clear();
    return NULL;
}

// Takes over `object`, which then lives as long as the loaded values do.
static PyObject* keep(Loading* loading, PyObject* object) {
    if (!object) return refused();
    if (!loading->keep) loading->keep = PyList_New(0);
    bool kept = loading->keep && PyList_Append(loading->keep, object) == 0;
    Py_DECREF(object);
    return kept ? object : NULL;
}
