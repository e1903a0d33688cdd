// A std::shared_ptr to an object. `Shared` is std::shared_ptr<const void>.
#pragma once

namespace jit::glue {

template <class T, class Shared>
void build_shared(void* source, void**, void* place) {
    auto* object = static_cast<typename T::element_type*>(as_source(source)->data);
    if (!object) return finish<T>(source, place);
    jitmagic_holder& holder = *as_source(source)->holder;
    if (!holder.shared) {  // Python made it, and from now on has one share like any other
        auto release = [held = holder](const void*) { held.release(held.owner); };
        holder = {holder.value, new Shared(T(object, release)), destroy<Shared>, true};
    }
    finish<T>(source, place, *static_cast<Shared*>(holder.owner), object);
}

template <class T, class Shared>
void split_shared(void* sink, void**, void* value) {
    if (T& pointer = *static_cast<T*>(value))
        jitmagic_put_holder(as_sink(sink),
                            {(void*)pointer.get(), new Shared(pointer), destroy<Shared>, true});
}

}  // namespace jit::glue
