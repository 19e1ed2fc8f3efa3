#pragma once

#include <nlohmann/json.hpp>

#include "harness/runner.hpp"

// What passes between oomlab and its workers. Both ends are the same program, so this is no format
// that has to stay readable.

template <typename Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(json& out, const std::optional<Value>& value) {
    out = value ? json(*value) : json();
  }
  static void from_json(const json& in, std::optional<Value>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<Value>());
  }
};

template <typename... Choices>
struct nlohmann::adl_serializer<std::variant<Choices...>> {
  static void to_json(json& out, const std::variant<Choices...>& value) {
    std::visit([&](const auto& held) { out = json::array({value.index(), held}); }, value);
  }
  static void from_json(const json& in, std::variant<Choices...>& value) {
    std::size_t index = 0;
    ((in.at(0) == index++ ? void(value = in.at(1).get<Choices>()) : void()), ...);
  }
};

namespace oomlab {

using Wire = nlohmann::json;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ConvOp, pass, dtype, layout, input, filters, groups, kernel,
                                   stride, dilation, pad_before, pad_after)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BatchNormOp, phase, dtype, layout, input)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DenseOp, pass, dtype, batch, features, units)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BiasOp, pass, dtype, outer, channels, inner)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TransposeOp, dtype, input, perm)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PadOp, dtype, input, before, after)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SpaceToBatchOp, inverse, dtype, layout, space, block, before,
                                   after)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FillOp, dtype, count, seed, low, high)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceInfo, id, name, kind, compute_capability, total_bytes,
                                   usable_bytes, caveat, facts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Engine, name, workspace_bytes, reserve_bytes, rank, notes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Timing, median_ms, q1_ms, q3_ms, noise, samples, throttled,
                                   clock_mhz, stopped, flushed, hot_ms)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TimingRules, max_noise, max_seconds, min_seconds, min_samples)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ceilings, bytes_per_s, flops_per_s, tensor_flops_per_s)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, tensor, role, shape, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Failure, request, refused_by, in_use_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Launch, layer, op, engine, flops, traffic_bytes, timing)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trial, outcome, reason, basis, failed, limit_bytes, peak_bytes,
                                   reserved_bytes, tensor_bytes, activation_bytes, workspace_bytes,
                                   peak_by_role, launches, checked, timing, process_bytes,
                                   overhead_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EngineList, engines, outcome, reason)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EngineResult, outcome, reason, checked, timing)

inline std::string wire_text(const Wire& message) {
  return message.dump(-1, ' ', false, Wire::error_handler_t::replace);
}

}  // namespace oomlab
