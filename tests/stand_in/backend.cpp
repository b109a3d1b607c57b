// Registers just enough of a CUDA backend for a CPU build of torch to accept
// tensors that claim to be on a GPU.
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

namespace {

const c10::Device kOnlyDevice(c10::kCUDA, 0);

struct IdleGuard : c10::impl::NoOpDeviceGuardImpl<c10::kCUDA> {
  c10::Device getDevice() const override { return kOnlyDevice; }
  c10::Device exchangeDevice(c10::Device) const override { return kOnlyDevice; }

  // Autograd orders streams by events, and there is nothing to wait for.
  c10::Stream getDefaultStream(c10::Device) const override {
    return c10::Stream(c10::Stream::DEFAULT, kOnlyDevice);
  }
  c10::Stream getStream(c10::Device device) const noexcept override {
    return getDefaultStream(device);
  }
  c10::Stream exchangeStream(c10::Stream) const noexcept override {
    return getDefaultStream(kOnlyDevice);
  }
  void block(void*, const c10::Stream&) const override {}
  void record(void**, const c10::Stream&, c10::DeviceIndex,
              c10::EventFlag) const override {}
};

}  // namespace

C10_REGISTER_GUARD_IMPL(CUDA, IdleGuard);

namespace at {

struct CUDAHooks : CUDAHooksInterface {
  explicit CUDAHooks(CUDAHooksArgs) {}
  bool isBuilt() const override { return true; }
  void init() const override {}
  bool hasPrimaryContext(DeviceIndex) const override { return false; }
};

REGISTER_CUDA_HOOKS(CUDAHooks);

}  // namespace at
