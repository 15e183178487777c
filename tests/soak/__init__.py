"""The soak: a seeded hunt for crashes and wrong results, against PyTorch. `make soak` runs it.

Targets     gfx90a, gfx942, gfx1030, gfx1100 and gfx1201 in turn; or the local GPU.
Find mode   MIOpen's default in half of the processes, and FAST in the others.
Operations  Every one, in each direction, layout and type. A convolution runs by default, by each solver's name, in
            pieces, at one size after another, and on a GPU by the Triton kernel.
Sizes       Planes of 1 to 149, real networks' and odd ones; 1 to 256 channels; batches to 300; up to 400,000 elements
            and 6 million multiply-adds, or 40 million at the multiples that implicit GEMM needs. Strides and dilations
            differ by axis. Some filters and dilations are as large as the image, strides go to 64, and 1-D layers to
            100,003 long.
Data        Normal, integers that differ by channel, large means, constant channels, all ones, overflow, NaN and
            infinities. Activations also get their tails, from 1e-6 to 80, and parameters such as 0.7 that no type
            holds.

A case is one call on one kind of data. An element must be within `2 u |exact| + (3 u + 4 u32 sqrt(n)) s + 4 e`. There
u and u32 are one rounding's error in the type and in float32, n is the length of the sum, s is the size of its terms,
and e is PyTorch's own largest error in float32, or for an activation its error in that element. A solver that fails its
check counts as wrong. NaN and infinity must be where float64 has them, or where PyTorch's own arithmetic does; in batch
norm and the gradients of softmax and activations, either may stand for the other. PyTorch's vector and scalar code
disagree on the gradient at a NaN, so dy is 0 there, and hardswish and ELU must give NaN.
"""
