; d = a b + 0.5 c on tensor cores, calling the intrinsics directly as Julia's WMMA interface does.
; One warp for each 16x16x16 product, in column-major order. Every LLVM reads typed pointers.
target triple = "nvptx64-nvidia-cuda"

declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
declare { <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half> }
    @llvm.nvvm.wmma.m16n16k16.load.a.col.stride.f16.p1f16(half addrspace(1)*, i32)
declare { <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half> }
    @llvm.nvvm.wmma.m16n16k16.load.b.col.stride.f16.p1f16(half addrspace(1)*, i32)
declare { float, float, float, float, float, float, float, float }
    @llvm.nvvm.wmma.m16n16k16.load.c.col.stride.f32.p1f32(float addrspace(1)*, i32)
declare { float, float, float, float, float, float, float, float }
    @llvm.nvvm.wmma.m16n16k16.mma.col.col.f32.f32(
    <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>,
    <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>,
    float, float, float, float, float, float, float, float)
declare void @llvm.nvvm.wmma.m16n16k16.store.d.col.stride.f32.p1f32(
    float addrspace(1)*, float, float, float, float, float, float, float, float, i32)

define void @wmma_gemm(half addrspace(1)* %a, half addrspace(1)* %b, float addrspace(1)* %c,
                       float addrspace(1)* %d) {
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %start = mul nuw nsw i32 %block, 256
  %a.start = getelementptr inbounds half, half addrspace(1)* %a, i32 %start
  %b.start = getelementptr inbounds half, half addrspace(1)* %b, i32 %start
  %c.start = getelementptr inbounds float, float addrspace(1)* %c, i32 %start
  %d.start = getelementptr inbounds float, float addrspace(1)* %d, i32 %start

  %a.part = call { <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half> }
      @llvm.nvvm.wmma.m16n16k16.load.a.col.stride.f16.p1f16(half addrspace(1)* %a.start, i32 16)
  %a0 = extractvalue { <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half> } %a.part, 0
  %a1 = extractvalue { <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half> } %a.part, 1
  %a2 = extractvalue { <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half> } %a.part, 2
  %a3 = extractvalue { <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half> } %a.part, 3
  %a4 = extractvalue { <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half> } %a.part, 4
  %a5 = extractvalue { <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half> } %a.part, 5
  %a6 = extractvalue { <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half> } %a.part, 6
  %a7 = extractvalue { <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half> } %a.part, 7

  %b.part = call { <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half> }
      @llvm.nvvm.wmma.m16n16k16.load.b.col.stride.f16.p1f16(half addrspace(1)* %b.start, i32 16)
  %b0 = extractvalue { <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half> } %b.part, 0
  %b1 = extractvalue { <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half> } %b.part, 1
  %b2 = extractvalue { <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half> } %b.part, 2
  %b3 = extractvalue { <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half> } %b.part, 3
  %b4 = extractvalue { <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half> } %b.part, 4
  %b5 = extractvalue { <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half> } %b.part, 5
  %b6 = extractvalue { <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half> } %b.part, 6
  %b7 = extractvalue { <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half>, <2 x half> } %b.part, 7

  %c.part = call { float, float, float, float, float, float, float, float }
      @llvm.nvvm.wmma.m16n16k16.load.c.col.stride.f32.p1f32(float addrspace(1)* %c.start, i32 16)
  %c0 = extractvalue { float, float, float, float, float, float, float, float } %c.part, 0
  %c1 = extractvalue { float, float, float, float, float, float, float, float } %c.part, 1
  %c2 = extractvalue { float, float, float, float, float, float, float, float } %c.part, 2
  %c3 = extractvalue { float, float, float, float, float, float, float, float } %c.part, 3
  %c4 = extractvalue { float, float, float, float, float, float, float, float } %c.part, 4
  %c5 = extractvalue { float, float, float, float, float, float, float, float } %c.part, 5
  %c6 = extractvalue { float, float, float, float, float, float, float, float } %c.part, 6
  %c7 = extractvalue { float, float, float, float, float, float, float, float } %c.part, 7
  %s0 = fmul float %c0, 0.5
  %s1 = fmul float %c1, 0.5
  %s2 = fmul float %c2, 0.5
  %s3 = fmul float %c3, 0.5
  %s4 = fmul float %c4, 0.5
  %s5 = fmul float %c5, 0.5
  %s6 = fmul float %c6, 0.5
  %s7 = fmul float %c7, 0.5

  %d.part = call { float, float, float, float, float, float, float, float }
      @llvm.nvvm.wmma.m16n16k16.mma.col.col.f32.f32(
      <2 x half> %a0, <2 x half> %a1, <2 x half> %a2, <2 x half> %a3,
      <2 x half> %a4, <2 x half> %a5, <2 x half> %a6, <2 x half> %a7,
      <2 x half> %b0, <2 x half> %b1, <2 x half> %b2, <2 x half> %b3,
      <2 x half> %b4, <2 x half> %b5, <2 x half> %b6, <2 x half> %b7,
      float %s0, float %s1, float %s2, float %s3, float %s4, float %s5, float %s6, float %s7)
  %d0 = extractvalue { float, float, float, float, float, float, float, float } %d.part, 0
  %d1 = extractvalue { float, float, float, float, float, float, float, float } %d.part, 1
  %d2 = extractvalue { float, float, float, float, float, float, float, float } %d.part, 2
  %d3 = extractvalue { float, float, float, float, float, float, float, float } %d.part, 3
  %d4 = extractvalue { float, float, float, float, float, float, float, float } %d.part, 4
  %d5 = extractvalue { float, float, float, float, float, float, float, float } %d.part, 5
  %d6 = extractvalue { float, float, float, float, float, float, float, float } %d.part, 6
  %d7 = extractvalue { float, float, float, float, float, float, float, float } %d.part, 7
  call void @llvm.nvvm.wmma.m16n16k16.store.d.col.stride.f32.p1f32(float addrspace(1)* %d.start,
      float %d0, float %d1, float %d2, float %d3, float %d4, float %d5, float %d6, float %d7,
      i32 16)
  ret void
}

!nvvm.annotations = !{!0}
!0 = !{void (half addrspace(1)*, half addrspace(1)*, float addrspace(1)*, float addrspace(1)*)*
       @wmma_gemm, !"kernel", i32 1}
