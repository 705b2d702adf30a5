target triple = "nvptx64-nvidia-cuda"

declare void @llvm.nvvm.wmma.m16n16k16.store.d.col.stride.f32.p0i8(i8*, float, float, float, float, float, float, float, float, i32)

define ptx_kernel void @k(i8* %out, float %x) {
  call void @llvm.nvvm.wmma.m16n16k16.store.d.col.stride.f32.p0i8(i8* %out, float %x, float %x, float %x, float %x, float %x, float %x, float %x, float %x, i32 16)
  ret void
}
