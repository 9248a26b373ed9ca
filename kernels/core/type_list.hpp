#pragma once

#include <fusedstep/kernels/core/scalar.hpp>

namespace fusedstep::detail {

/// A table whose rows are types, such as the optimizer rules.
template <class... Types>
struct TypeList {
  /// Calls `visitor.operator()<Type>()` for each row in order.
  template <class Visitor>
  static void for_each(Visitor visitor) {
    (visitor.template operator()<Types>(), ...);
  }

  /// Calls `visitor.operator()<Type>()` for the row at `index`.
  template <class Visitor>
  static void visit(int index, Visitor visitor) {
    int row = 0;
    ((row++ == index ? visitor.template operator()<Types>() : void()), ...);
  }

  /// Does the same as `visit`, inside a kernel.
  template <class Visitor>
  FUSEDSTEP_INLINE static void visit_in_kernel(int index, const Visitor& visitor) {
    int row = 0;
    ((row++ == index ? visitor.template operator()<Types>() : void()), ...);
  }
};

}  // namespace fusedstep::detail
