// Linked into every bound cell, since it must use the same C++ library. It is compiled once.
#include <jit/bad_index.cpp>
#include <jit/glue.h>
#include <jit/interrupt.h>

#include <stdexcept>
#include <string>

#include "allocation.h"

namespace {

void report() {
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
        jitmagic_thrown("overflow", "the value does not fit in this bit field", nullptr);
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

const char* take_bad_index() { return std::exchange(jit::detail::BadIndex::in_flight, nullptr); }

}  // namespace

extern "C" {

// The first fields of the runtime's Library.
JITMAGIC_API void* jit_support[] = {(void*)catching<true>, (void*)catching<false>,
                                    (void*)take_bad_index};
}
