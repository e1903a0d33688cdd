// Linked into every bound cell, since it must use the same C++ library. It is compiled once.
#include <jit/bad_index.cpp>
#include <jit/glue.h>
#include <jit/interrupt.h>

#include <cxxabi.h>

#include <stdexcept>
#include <string>

#include "allocation.h"
// Keep this after the other, which has its macro.
#include "abandoning.h"

namespace {

void report_kind() {
    try {
        throw;
    } catch (const jit::glue::PythonError& error) {
        jitmagic_thrown("", "", error.exception.get());
    } catch (const jit::interrupt&) {
        jitmagic_thrown("interrupt", "", nullptr);
    } catch (const jit::detail::BadIndex& error) {
        jitmagic_thrown("subscript", error.what(), nullptr);
    } catch (const jit::detail::BadShape&) {
        jitmagic_thrown("value", "an array's size cannot be negative", nullptr);
    } catch (const jit::glue::DoesNotFit&) {
        jitmagic_thrown("overflow", "the value does not fit in its C++ type", nullptr);
    } catch (const std::exception& error) {
        const std::exception* it = &error;
        bool is_value = dynamic_cast<const std::invalid_argument*>(it) ||
                        dynamic_cast<const std::domain_error*>(it) ||
                        dynamic_cast<const std::length_error*>(it) ||
                        dynamic_cast<const std::range_error*>(it);
        jitmagic_thrown(is_value                                       ? "value"
                        : dynamic_cast<const std::bad_alloc*>(it)      ? "memory"
                        : dynamic_cast<const std::out_of_range*>(it)   ? "index"
                        : dynamic_cast<const std::overflow_error*>(it) ? "overflow"
                                                                       : "other",
                        error.what(), nullptr);
    } catch (const std::string& text) {
        jitmagic_thrown("other", text.c_str(), nullptr);
    } catch (const char* text) {
        jitmagic_thrown("other", text, nullptr);
    } catch (...) {
        jitmagic_thrown("other", "C++ threw something that is not a std::exception", nullptr);
    }
}

void report() {
    report_kind();
    const std::type_info* type = __cxxabiv1::__cxa_current_exception_type();
    if (!type || *type == typeid(jit::glue::PythonError) || *type == typeid(jit::interrupt)) return;
    if (type->name()[0] == 'S') return;  // the standard library's own
    auto* held = new jit::glue::Owned<std::exception_ptr>(std::current_exception());
    jitmagic_thrown_object(
        {type->name(), *reinterpret_cast<void**>(&held->value), jit::glue::as_owner(held)});
}

#ifdef __CUDACC__
// Waiting before and after a call orders it with every stream, and brings out failed launches.
void wait_for_device() {
    int count = 0;
    if (cudaError_t status = cudaGetDeviceCount(&count); status || !count)
        throw std::runtime_error(std::string("this cell needs a CUDA GPU, and there is none: ") +
                                 cudaGetErrorString(cudaGetLastError()));
    cudaError_t status = cudaGetLastError();
    if (!status) status = cudaDeviceSynchronize();
    if (status) throw std::runtime_error(std::string("CUDA error: ") + cudaGetErrorString(status));
}
#else
void wait_for_device() {}
#endif

template <bool Waits>
bool catching(void* callee, void** arguments, void* result, jitmagic_thunk thunk) {
    try {
        if (Waits) wait_for_device();
        thunk(callee, arguments, result);
        if (Waits) wait_for_device();
        return true;
    } catch (...) {
        report();
        return false;
    }
}

#ifdef JITMAGIC_WRAPS
bool take_exception() {
    void* unwinding = jitmagic_unwound()->exception;
    if (std::uncaught_exceptions() && unwinding) jit_begin_catch(unwinding);
    if (!std::current_exception()) return false;
    report();
    jit_end_catch();
    return true;
}

// No exception can leave an OpenMP region, a thread or a noexcept function.
[[gnu::constructor(102)]] void handle_termination() {
    jitmagic_replaced_terminate(std::set_terminate([] { jitmagic_terminate(take_exception); }));
}
#endif

}  // namespace

extern "C" {

JITMAGIC_API jitmagic_catcher jit_catchers[] = {catching<true>, catching<false>};
}
