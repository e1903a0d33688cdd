// A caster for torch::Tensor. It avoids torch/python.h, which would bring all of pybind11.
#pragma once

#include "guard.h"

__attribute__((visibility("default"))) PyObject* THPVariable_Wrap(const at::TensorBase& tensor);

template <>
struct nanobind::detail::type_caster<at::Tensor> : jit::glue::ViewTag {
    NB_TYPE_CASTER(at::Tensor, const_name("torch.Tensor"))

    bool from_python(handle source, uint32_t, cleanup_list*) noexcept {
        object address =
            steal(PyObject_CallMethod(jitmagic_hooks, "tensor_address", "O", source.ptr()));
        if (!address.is_valid()) return PyErr_Clear(), false;
        given = static_cast<c10::TensorImpl*>(PyLong_AsVoidPtr(address.ptr()));
        value = at::Tensor(
            c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>::reclaim_copy(given));
        return true;
    }

    static handle from_cpp(const at::Tensor& tensor, rv_policy, cleanup_list*) noexcept {
        return THPVariable_Wrap(tensor);
    }

    void check_written_in_place() const {
        if (value.unsafeGetTensorImpl() != given)
            throw std::invalid_argument(
                "the function gave its Tensor& parameter a new tensor, which cannot reach the "
                "caller; return the tensor");
    }

    c10::TensorImpl* given;
};
