#pragma once

namespace oomlab {

// Several lambdas as one visitor of a variant.
template <typename... Callables>
struct Overloaded : Callables... {
  using Callables::operator()...;
};
template <typename... Callables>
Overloaded(Callables...) -> Overloaded<Callables...>;

}  // namespace oomlab
