"""What each opcode, directive, special register and modifier is for."""


def _table(text: str) -> dict[str, str]:
    """Lines of `name name: meaning`. An indented line continues the one above."""
    entries = (line.split(": ", 1) for line in text.strip().replace("\n    ", " ").splitlines())
    return {name: meaning for names, meaning in entries for name in names.split()}


OPCODES = _table("""
add: add
sub: subtract
mul: multiply
mad: multiply, then add
fma: multiply and add, rounding once
mul24: multiply the low 24 bits of two integers
mad24: multiply the low 24 bits of two integers, then add
sad: add the absolute difference of two values to a third
div: divide
rem: remainder of an integer division
abs: absolute value
neg: negate
min: the smaller value
max: the larger value
addc: add with the carry flag
subc: subtract with the borrow in the carry flag
madc: multiply, then add with the carry flag
dp4a: dot product of four bytes with four bytes, added to a sum
dp2a: dot product of two 16-bit values with two bytes, added to a sum
rcp: reciprocal
sqrt: square root
rsqrt: reciprocal of the square root
sin: sine
cos: cosine
lg2: logarithm to base 2
ex2: 2 to the power of the operand
tanh: hyperbolic tangent
copysign: the second operand with the sign of the first
vadd vsub vabsdiff vmin vmax vshl vshr vmad vset: scalar "video" operation: picks a byte, half or word of
    each operand, applies the operation in its name, and can combine the result with a third operand
vadd2 vsub2 vavrg2 vabsdiff2 vmin2 vmax2 vset2: "video" operation on the two 16-bit halves of each operand
vadd4 vsub4 vavrg4 vabsdiff4 vmin4 vmax4 vset4: "video" operation on the four bytes of each operand
and: bitwise and
or: bitwise or
xor: bitwise exclusive or
not: invert every bit
cnot: 1 if the operand is zero, else 0
lop3: any bitwise function of three operands, given as an 8-bit truth table
shf: funnel shift: shifts two registers as one 64-bit value and keeps half
shl: shift left
shr: shift right; a signed type copies the sign bit in
popc: count the bits that are set
clz: count the leading zero bits
bfind: position of the highest bit that is not a sign bit
fns: position of the n-th set bit
brev: reverse the order of the bits
bfe: extract a bit field
bfi: insert a bit field
szext: extend the low N bits with zeros or their sign
bmsk: make a mask from a position and a width
prmt: pick any four of the eight bytes of two registers
set: compare, giving a number
setp: compare, giving a predicate (a true or false register)
selp: choose between two values by a predicate, without a branch
slct: choose between two values by the sign of a third
testp: test what kind of floating-point value this is
isspacep: test whether a generic address lies in a state space
istypep: test whether a handle is a texture, a sampler or a surface
mov: copy a value or take an address; with { } it packs or unpacks a register
cvt: convert between types
cvta: convert between an address within one state space and a generic address
mapa: address of the same shared variable in another block of the cluster
getctarank: which block of the cluster an address belongs to
ld: load from memory
ldu: load read-only data from an address that the whole warp shares
st: store to memory
atom: update memory atomically and return the old value
red: update memory atomically, returning nothing
prefetch: bring a line into a cache ahead of its use
prefetchu: bring a line into the uniform cache ahead of its use
cp: copy between state spaces without passing through registers
multimem: access an address that stands for memory on several GPUs
alloca: reserve local memory on the stack
stacksave: read the stack pointer
stackrestore: set the stack pointer back, freeing what alloca reserved
createpolicy: make a cache eviction policy for later accesses
applypriority: change the eviction priority of data in the cache
discard: let the cache drop data without writing it back
tex: sample a texture
tld4: fetch the four texels around a point
txq: ask for a property of a texture
suld: load from a surface
sust: store to a surface
sured: update a surface atomically
suq: ask for a property of a surface
ldmatrix: the warp loads matrix fragments from shared memory
stmatrix: the warp stores matrix fragments to shared memory
tensormap: edit the descriptor of a tensor for bulk copies
bra: branch
brx: branch to one of a list of labels, by index
call: call a function
ret: return
exit: end this thread
trap: abort the kernel with an error
brkpt: stop for the debugger
bar barrier: barrier: threads wait for one another
membar fence: order this thread's memory accesses as other threads see them
mbarrier: operate on a barrier object in shared memory, which can also count bytes of copies
shfl: read a register of another thread in the warp
vote: combine a predicate across the warp
match: find the threads of the warp that hold the same value
redux: reduce a value across the warp
activemask: the mask of the warp's threads that are running this instruction together
elect: pick one thread of the warp
nanosleep: pause this thread for roughly that many nanoseconds
griddepcontrol: coordinate with a kernel that depends on this one, or on which it depends
mma: the warp multiplies matrices and adds on the tensor cores
wmma: the warp loads, multiplies or stores matrix tiles for the tensor cores
wgmma: four warps multiply matrices together, asynchronously (sm_90a)
movmatrix: the warp transposes a matrix held in its registers
tcgen05: operate Blackwell's tensor cores and their own memory
setmaxnreg: change how many registers each thread of this warp owns
pmevent: signal an event to the performance counters
clusterlaunchcontrol: try to take over a cluster that has not yet started
""")

DIRECTIVES = _table("""
.version: the version of the PTX language that this file uses
.target: the oldest GPU generation that the code needs; ptxas can compile it for later ones
.address_size: the width of a pointer, in bits
.entry: a kernel, which the host launches
.func: a device function, which only GPU code can call
.visible: other modules can link to it
.extern: defined in another module, or sized at launch if it is a .shared array
.weak: visible, and gives way to another definition
.common: a variable that several modules may declare; they share the largest
.reg: declares virtual registers; %r<5> declares %r0 to %r4
.align: the alignment in bytes
.ptr: this parameter is a pointer; a state space and an alignment of what it points to may follow
.maxntid: a promise of the largest block size, from which ptxas budgets registers
.reqntid: the block size that a launch must have
.minnctapersm: asks ptxas to fit at least this many blocks on a multiprocessor
.maxnctapersm: the old name for .minnctapersm
.maxnreg: the most registers that ptxas may give a thread
.reqnctapercluster: the cluster size that a launch must have
.maxclusterrank: a promise of the most blocks in a cluster
.explicitcluster: the kernel must be launched with a cluster size
.noreturn: the function never returns
.pragma: a hint to ptxas; "nounroll" keeps it from unrolling a loop
.alias: a second name for a function
.callprototype: the signature of the function behind an indirect call
.calltargets: the functions that an indirect call may reach
.branchtargets: the labels that a brx.idx chooses from
.loc: the source file, line and column of what follows, for debuggers
.file: numbers a source file for .loc
.section: debugging data (DWARF)
""")

SPECIAL_REGISTERS = _table("""
%tid: this thread's index in its block (threadIdx)
%ntid: the block's size in threads (blockDim)
%ctaid: this block's index in the grid (blockIdx)
%nctaid: the grid's size in blocks (gridDim)
%laneid: this thread's position in its warp, 0 to 31
%warpid: the slot that this warp has for now on its multiprocessor
%nwarpid: the number of warp slots
%smid: the multiprocessor that this thread is running on
%nsmid: the range of multiprocessor numbers
%gridid: the serial number of this launch
%clock %clock64 %clock_hi: the multiprocessor's cycle counter
%globaltimer %globaltimer_lo %globaltimer_hi: the GPU's timer, in nanoseconds
%lanemask_eq %lanemask_lt %lanemask_le %lanemask_gt %lanemask_ge: a mask of the lanes that compare so with
    this thread's
%clusterid: this cluster's index in the grid
%nclusterid: the grid's size in clusters
%cluster_ctaid %cluster_ctarank: this block's place in its cluster
%cluster_nctaid %cluster_nctarank: the cluster's size in blocks
%dynamic_smem_size: the bytes of shared memory given at launch
%total_smem_size: the bytes of shared memory that the block has
""")

# A key is a modifier, or `opcode.modifier` where the word means something else on that opcode.
MODIFIERS = _table("""
global: in global memory: the GPU's main memory, shared by all threads and with the host's buffers
shared shared::cta: in shared memory: fast, on the chip, and common to the threads of one block
shared::cluster: in the shared memory of any block of this cluster
local: in local memory: each thread's private stack. It lives in the GPU's main memory, behind the caches
param: in parameter space: a kernel's arguments, or the arguments and results of a call
param::entry: among the kernel's parameters
param::func: among a device function's parameters or results
const: in constant memory: read-only and cached, fastest when the whole warp reads one address
cvta.to: from a generic address to one within the state space; without .to it goes the other way
nc: non-coherent: goes through the read-only cache, so the data must not change while the kernel runs
ca: cache in L1 and L2
cg: cache in L2 and not in L1
cs: streaming: the data is unlikely to be used again, so evict it first
lu: last use: the line will not be read again
cv: do not trust a cached copy; fetch again
wb: write back: the data may stay in the cache for a while
wt: write through the L2 cache to system memory
L1: the multiprocessor's own cache
L2: the cache that the whole GPU shares
L1::no_allocate: a hint to keep the data out of L1
L2::cache_hint: takes a cache policy from createpolicy as its last operand
weak: an ordinary access that synchronises nothing (the default)
volatile: ptxas may not remove, merge or repeat this access
mmio: memory-mapped input or output: always performed, never cached or combined
relaxed: atomic with respect to other threads in the scope, but orders no other access
acquire: this thread's later accesses stay after this one
release: this thread's earlier accesses are visible before this one
acq_rel: both acquire and release
sc: sequentially consistent: all such fences in the scope take place in one order
cta: scope: the threads of this block
cluster: scope: the threads of this cluster of blocks
gpu membar.gl: scope: every thread on this GPU
sys: scope: the whole system, with the host and other GPUs
proxy: orders accesses made by different paths to the same memory
rn: round to nearest, ties to even
rna: round to nearest, ties away from zero
rz: round towards zero
rm: round down
rp: round up
rs: round stochastically, by random bits in an operand
rni: round to the nearest integer, ties to even
rzi: round to an integer towards zero, as a C cast does
rmi: round down to an integer (floor)
rpi: round up to an integer (ceiling)
add.rn sub.rn mul.rn: round to nearest, ties to even. Spelling it out also forbids ptxas to fuse a multiply
    and an add into one fma
approx: a fast hardware approximation, not correctly rounded
full: an approximation, within 2 ulp over the full range
ftz: flush subnormal inputs and results to zero
noftz: keep subnormal values
sat: saturate: clamp a float result to between 0 and 1, or an integer to its type's range
satfinite: clamp to the largest finite value
relu: clamp a negative result to zero
NaN: give NaN if either operand is NaN
xorsign: the result's sign is the exclusive or of the operands' signs
abs: use the operands' absolute values
lo: keep the low half of the full product
hi: keep the high half of the full product
wide: keep the full product, twice as wide as the operands
dp2a.lo: use the low two bytes of the second operand
dp2a.hi: use the high two bytes of the second operand
cc: write the carry flag
eq: equal
ne: not equal
lt: less than
le: less than or equal
gt: greater than
ge: greater than or equal
setp.lo set.lo: less than, unsigned
ls: less than or equal, unsigned
setp.hi set.hi: greater than, unsigned
hs: greater than or equal, unsigned
equ: equal, or either is NaN
neu: not equal, or either is NaN
ltu: less than, or either is NaN
leu: less than or equal, or either is NaN
gtu: greater than, or either is NaN
geu: greater than or equal, or either is NaN
num: neither is NaN
nan: either is NaN
setp.and setp.or setp.xor set.and set.or set.xor: then combine the outcome in this way with a predicate
finite: is it neither infinite nor NaN?
infinite: is it infinite?
number: is it anything but NaN?
notanumber: is it NaN?
normal: is it zero or a normal number?
subnormal: is it subnormal?
add: the operation is addition
min: the operation keeps the smaller
max: the operation keeps the larger
and: the operation is and
or: the operation is or
xor: the operation is exclusive or
inc: add 1, wrapping to 0 once the operand is reached
dec: subtract 1, wrapping from 0 to the operand
exch: exchange: store the new value
cas: compare and swap: store the new value only if the old one is as expected
popc: count the threads whose predicate is true
l: shift left, and keep the high half
r: shift right, and keep the low half
clamp: limit the amount to 32
wrap: take the amount modulo 32
shiftamt: give the left shift that would bring that bit to the top
f4e b4e rc8 ecl ecr rc16: a fixed pattern of bytes in place of a free choice
uni: uniform: a promise that all active threads of the warp go the same way
vote.uni: true if all threads agree
sync: the threads of the warp that take part wait for one another first
bar.sync barrier.sync: arrive, and wait until the others have
aligned: every thread of the warp must run this same instruction
arrive: arrive without waiting
wait: wait for completion
red: also combine a predicate across the threads
warp: among the threads of this warp that the mask names
up: read from a lane that many below
down: read from a lane that many above
bfly: butterfly: read from the lane whose number is this one's xor the operand
idx: the operand is an index
shfl.idx: read from the lane with that number
all: true if it holds in all threads
any: true if it holds in any thread
match.any: give the mask of the threads whose value equals this one's
match.all: give the mask if every thread has the same value, else 0
ballot: give a mask with each thread's predicate as one bit
async mma_async: asynchronous: the thread goes on, and waits for completion later
bulk: a large block, moved by the tensor memory accelerator
tensor: a tile of a tensor that a tensor map describes
commit_group: close a group of the asynchronous operations started so far
wait_group: wait until at most that many groups are unfinished
wait_all: wait for all of this thread's asynchronous copies
bulk_group: completion is tracked in groups
mbarrier::complete_tx::bytes: counts the bytes moved on an mbarrier
init: set the barrier up for a number of arrivals
inval: retire the barrier, so that its memory can be reused
expect_tx: expect that many more bytes of asynchronous copies
test_wait: test whether the barrier's phase is complete, without blocking
try_wait: wait a while for the barrier's phase, and say whether it completed
parity: the phase is named by whether it is odd or even
row: the matrix is in row-major order
col: the matrix is in column-major order
trans: transposed
sp: the first matrix is sparse
load: load a tile
store: store a tile
mma: multiply and add
a b c d: which matrix of D = A × B + C
pack: convert two values and pack them into one register
tf32: TensorFloat-32: the range of a 32-bit float with 10 bits of fraction
bf16: bfloat16: the range of a 32-bit float in 16 bits
bf16x2: two bfloat16 values in one register
pred: a predicate: true or false
setmaxnreg.inc: take more registers
setmaxnreg.dec: give registers up
""")
