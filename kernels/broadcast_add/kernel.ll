; `a .+= 1` on a vector of Int64, in the shape that Julia emits for a broadcast: array descriptors
; by value, 1-based indices, a grid-stride loop, and a bounds check that reports and traps. The
; destination and the source are two descriptors of one array. Every LLVM reads typed pointers.
target triple = "nvptx64-nvidia-cuda"

; The data, its size in bytes, the dimensions, and the length.
%Array = type { i8 addrspace(1)*, i64, [1 x i64], i64 }
; An array, whether each axis is kept rather than extruded, and the index for one that is not.
%Extruded = type { %Array, [1 x i8], [1 x i64] }
; The operands, and the axes of the result.
%Broadcasted = type { { %Extruded, i64 }, [1 x [1 x i64]] }

@exception_flag = addrspace(1) global i32 0, align 4

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
declare void @llvm.trap() cold noreturn nounwind

define internal void @throw_boundserror() noinline noreturn {
  store volatile i32 1, i32 addrspace(1)* @exception_flag, align 4
  call void @llvm.trap()
  unreachable
}

define ptx_kernel void @broadcast_add(%Array %dest, %Broadcasted %bc, i64 %rounds) {
top:
  %dest.bytes = extractvalue %Array %dest, 0
  %dest.length = extractvalue %Array %dest, 3
  %source.bytes = extractvalue %Broadcasted %bc, 0, 0, 0, 0
  %source.length = extractvalue %Broadcasted %bc, 0, 0, 0, 3
  %keeps = extractvalue %Broadcasted %bc, 0, 0, 1, 0
  %default = extractvalue %Broadcasted %bc, 0, 0, 2, 0
  %addend = extractvalue %Broadcasted %bc, 0, 1
  %dest.data = bitcast i8 addrspace(1)* %dest.bytes to i64 addrspace(1)*
  %source.data = bitcast i8 addrspace(1)* %source.bytes to i64 addrspace(1)*
  %keeps.bit = and i8 %keeps, 1
  %is_extruded = icmp eq i8 %keeps.bit, 0

  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %ntid = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %ctaid = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %nctaid = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
  %thread.32 = add nuw nsw i32 %tid, 1
  %thread = zext i32 %thread.32 to i64
  %block_size = zext i32 %ntid to i64
  %block = zext i32 %ctaid to i64
  %blocks = zext i32 %nctaid to i64
  %block_start = mul nuw nsw i64 %block, %block_size
  %first = add nuw nsw i64 %block_start, %thread
  %stride = mul nuw nsw i64 %blocks, %block_size
  %any = icmp sgt i64 %rounds, 0
  br i1 %any, label %loop, label %done

loop:
  %round = phi i64 [ 0, %top ], [ %round.next, %in_bounds ]
  %offset = mul i64 %round, %stride
  %i = add i64 %first, %offset
  %past_end = icmp sgt i64 %i, %dest.length
  br i1 %past_end, label %done, label %check

check:
  %j = select i1 %is_extruded, i64 %default, i64 %i
  %j.0 = add i64 %j, -1
  %is_valid = icmp ult i64 %j.0, %source.length
  br i1 %is_valid, label %in_bounds, label %out_of_bounds

out_of_bounds:
  call void @throw_boundserror()
  call void @llvm.trap()
  unreachable

in_bounds:
  %from = getelementptr inbounds i64, i64 addrspace(1)* %source.data, i64 %j.0
  %old = load i64, i64 addrspace(1)* %from, align 8
  %new = add i64 %old, %addend
  %i.0 = add i64 %i, -1
  %to = getelementptr inbounds i64, i64 addrspace(1)* %dest.data, i64 %i.0
  store i64 %new, i64 addrspace(1)* %to, align 8
  %round.next = add nuw nsw i64 %round, 1
  %more = icmp slt i64 %round.next, %rounds
  br i1 %more, label %loop, label %done

done:
  ret void
}

!nvvm.annotations = !{!0}
!0 = !{void (%Array, %Broadcasted, i64)* @broadcast_add, !"kernel", i32 1}
