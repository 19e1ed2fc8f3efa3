// cuBLASLt, with a plain algorithm (0) and one that splits its sums and needs a workspace (1). It
// also has one for TF32 (3), and one that only a search with much workspace finds (4).

#include <cstring>

#include <cublasLt.h>

#include "tests/kernels/cuda/fake/card.hpp"

using namespace oomlab;
using namespace oomlab::fake_cuda;

namespace {

struct FakeProduct {
  cublasComputeType_t compute;
  cudaDataType scale;
  std::map<cublasLtMatmulDescAttributes_t, std::int32_t> operations;
};

constexpr Bytes split_workspace = 4096;

bool splits(const cublasLtMatmulAlgo_t* algorithm) { return algorithm->data[0] == 1; }
bool uses_tf32(const cublasLtMatmulAlgo_t* algorithm) { return algorithm->data[0] == 3; }
bool allows_tf32(cublasLtMatmulDesc_t product) {
  return object_of<FakeProduct>(product).compute == CUBLAS_COMPUTE_32F_FAST_TF32;
}

View matrix_of(cublasLtMatrixLayout_t layout, const void* data, bool transposed = false) {
  View view = object_of<View>(layout);
  view.data = const_cast<void*>(data);
  if (transposed) {
    std::swap(view.dimensions[0], view.dimensions[1]);
    std::swap(view.strides[0], view.strides[1]);
  }
  return view;
}

// A, B and the result, or nothing if their shapes or types do not agree.
std::vector<View> matrices_of(cublasLtMatmulDesc_t descriptor, cublasLtMatrixLayout_t a,
                              cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t result) {
  auto& product = object_of<FakeProduct>(descriptor);
  const std::vector<View> views{
      matrix_of(a, nullptr, product.operations[CUBLASLT_MATMUL_DESC_TRANSA] == CUBLAS_OP_T),
      matrix_of(b, nullptr, product.operations[CUBLASLT_MATMUL_DESC_TRANSB] == CUBLAS_OP_T),
      matrix_of(result, nullptr)};
  const bool wide = views[2].dtype == DType::f64;
  const bool agree = views[0].dimensions[1] == views[1].dimensions[0] &&
                     views[2].dimensions == Shape{views[0].dimensions[0], views[1].dimensions[1]} &&
                     (allows_tf32(descriptor)
                          ? views[2].dtype == DType::f32
                          : product.compute == (wide ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F)) &&
                     product.scale == (wide ? CUDA_R_64F : CUDA_R_32F);
  return agree ? views : std::vector<View>{};
}

// The real library insists on each attribute's exact size.
cublasStatus_t answer_with(std::uint64_t value, size_t size, void* buffer, size_t room,
                           size_t* written) {
  if (room != size) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(buffer, &value, *written = size);
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  *handle = make_handle<cublasLtHandle_t>(0);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  destroy_handle<int>(handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* product, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  *product = make_handle<cublasLtMatmulDesc_t>(FakeProduct{compute, scale});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t product) {
  destroy_handle<FakeProduct>(product);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t product,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t size) {
  if (size != sizeof(std::int32_t)) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(&object_of<FakeProduct>(product).operations[attribute], value, size);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  const std::map<cudaDataType, DType> types{{CUDA_R_32F, DType::f32},
                                            {CUDA_R_16F, DType::f16},
                                            {CUDA_R_16BF, DType::bf16},
                                            {CUDA_R_64F, DType::f64}};
  const Shape dimensions{static_cast<std::int64_t>(rows), static_cast<std::int64_t>(columns)};
  if (leading < dimensions[0]) return CUBLAS_STATUS_INVALID_VALUE;
  *layout =
      make_handle<cublasLtMatrixLayout_t>(View{nullptr, types.at(type), dimensions, {1, leading}});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  destroy_handle<View>(layout);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  *preference = make_handle<cublasLtMatmulPreference_t>(Bytes{0});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  destroy_handle<Bytes>(preference);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void* value, size_t size) {
  if (attribute != CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES || size != sizeof(Bytes)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  std::memcpy(&object_of<Bytes>(preference), value, size);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t product,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t result,
                                              cublasLtMatmulPreference_t preference, int most,
                                              cublasLtMatmulHeuristicResult_t* results,
                                              int* count) {
  if (most < 5 || matrices_of(product, a, b, result).empty()) return CUBLAS_STATUS_INVALID_VALUE;
  *count = 0;
  if (allows_tf32(product)) results[(*count)++] = {.algo = {{3}}};
  if (object_of<Bytes>(preference) > 32_MiB) results[(*count)++] = {.algo = {{4}}};
  if (object_of<Bytes>(preference) >= split_workspace) {
    results[(*count)++] = {.algo = {{1}}, .workspaceSize = split_workspace};
  }
  results[(*count)++] = {};
  results[(*count)++] = {.algo = {{2}}, .state = CUBLAS_STATUS_NOT_SUPPORTED};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoConfigGetAttribute(const cublasLtMatmulAlgo_t* algorithm,
                                                    cublasLtMatmulAlgoConfigAttributes_t attribute,
                                                    void* buffer, size_t room, size_t* written) {
  std::uint64_t value = 0;
  if (attribute == CUBLASLT_ALGO_CONFIG_ID) value = algorithm->data[0];
  if (attribute == CUBLASLT_ALGO_CONFIG_SPLITK_NUM) value = splits(algorithm) ? 2 : 1;
  const bool narrow = attribute == CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID ||
                      attribute == CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID;
  return answer_with(value, narrow ? 2 : 4, buffer, room, written);
}

cublasStatus_t cublasLtMatmulAlgoCapGetAttribute(const cublasLtMatmulAlgo_t* algorithm,
                                                 cublasLtMatmulAlgoCapAttributes_t, void* buffer,
                                                 size_t room, size_t* written) {
  return answer_with(
      uses_tf32(algorithm) ? CUBLASLT_NUMERICAL_IMPL_FLAGS_HMMA : CUBLASLT_NUMERICAL_IMPL_FLAGS_FMA,
      8, buffer, room, written);
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t product, const void* alpha,
                              const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* addend,
                              cublasLtMatrixLayout_t, void* result,
                              cublasLtMatrixLayout_t result_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
  std::vector<View> views = matrices_of(product, a_layout, b_layout, result_layout);
  if (views.empty() || addend != result) return CUBLAS_STATUS_INVALID_VALUE;
  if (uses_tf32(algorithm) && !allows_tf32(product)) return CUBLAS_STATUS_NOT_SUPPORTED;
  if (splits(algorithm) && workspace_bytes < split_workspace) return CUBLAS_STATUS_NOT_SUPPORTED;
  views[0].data = const_cast<void*>(a);
  views[1].data = const_cast<void*>(b);
  views[2].data = result;
  card().require_scratch(workspace, workspace_bytes, "cuBLASLt's workspace");
  for (const View& view : views) view.is_allocated("a matrix", tensor_alignment);

  const std::int64_t depth = views[0].dimensions[1];
  const Launch launch = begin_launch(
      stream, static_cast<double>(element_count(views[2].dimensions)) * static_cast<double>(depth));
  if (launch == Launch::failed) return CUBLAS_STATUS_EXECUTION_FAILED;
  if (launch == Launch::out_of_memory) return CUBLAS_STATUS_ALLOC_FAILED;
  if (launch == Launch::skip) return CUBLAS_STATUS_SUCCESS;
  Shape at(2);
  do {
    double sum = 0;
    for (Shape left{at[0], 0}, right{0, at[1]}; left[1] < depth; ++left[1], ++right[0]) {
      sum += views[0].at(left) * views[1].at(right);
    }
    views[2].blend(at, sum, scalar_for(views[2].dtype, alpha), scalar_for(views[2].dtype, beta));
  } while (advance(at, views[2].dimensions));
  return CUBLAS_STATUS_SUCCESS;
}
