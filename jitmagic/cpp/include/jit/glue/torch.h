// torch::Tensor. This avoids torch/python.h, which would bring all of pybind11.
#pragma once

__attribute__((visibility("default"))) struct _object* THPVariable_Wrap(const at::TensorBase&);

namespace jit::glue {

inline void build_tensor(void* source, void**, void* place) {
    using Pointer = c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;
    auto* given = static_cast<c10::TensorImpl*>(as_source(source)->data);
    finish<at::Tensor>(source, place, Pointer::reclaim_copy(given));
}

inline void split_tensor(void* sink, void**, void* value) {
    jitmagic_put_python(as_sink(sink), THPVariable_Wrap(*static_cast<at::Tensor*>(value)));
}

}  // namespace jit::glue
