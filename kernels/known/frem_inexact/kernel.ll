target triple = "nvptx64-nvidia-cuda"
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
define ptx_kernel void @k(float* %in, float* %out) {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %pi = getelementptr float, float* %in, i32 %t
  %po = getelementptr float, float* %out, i32 %t
  %x = load float, float* %pi
  %r = frem float %x, 3.0
  store float %r, float* %po
  ret void
}
