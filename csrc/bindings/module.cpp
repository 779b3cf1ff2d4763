#include <pybind11/pybind11.h>

namespace phenomix::bindings {
void bind_hmc(pybind11::module_&);
void bind_mixed_membership(pybind11::module_&);
void bind_latent_class(pybind11::module_&);
void bind_text(pybind11::module_&);
void bind_products(pybind11::module_&);
}  // namespace phenomix::bindings

PYBIND11_MODULE(_kernel, module) {
  using namespace phenomix::bindings;
  module.doc() = "The samplers, and the reader of notes.";
  bind_hmc(module);
  bind_mixed_membership(module);
  bind_latent_class(module);
  bind_text(module);
  bind_products(module);
}
