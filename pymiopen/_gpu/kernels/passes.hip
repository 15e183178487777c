// The element-wise pass and the reduction, for any struct `Op` that supplies the arithmetic. An Op has:
//
//   INPUTS, input(i), output()       the tensors that it reads, and the one that it writes or null
//   Local, local(place)              the parameters of a channel
//   State, add(state, local, point)  what it reduces; State has empty() and merge(other)
//   Result, finish(state, set)       a set's final value; finish() also writes any per-set output
//   apply(result, local, point)      an element of the output
//
// An Op inherits from Defaults whatever it does not define.
#include "tiling.hip"

// One element: its value in each input, and then in each row of parameters.
struct Point { float value[4]; int64 pixel; int index; };  // `index` counts a thread's elements in a step

struct Nothing {};

constexpr int RESIDENT = COLUMNS ? 2 : 4;  // blocks on a compute unit, so that some load while others merge

struct Defaults {
    static constexpr int ROWS = 0;               // parameters that vary along a run, as layer norm's do
    static constexpr bool LOCAL_VARIES = false;  // whether local() differs among a thread's vectors
    static constexpr bool SPANS_RUNS = false;    // whether a cell may be several runs
    using Local = Nothing;
    using Result = Nothing;
    DEVICE Local local(Location) const { return {}; }
    DEVICE bool repairs() const { return false; }  // whether it follows MIOpen, and so leaves some sets as they are
    DEVICE bool wanted(unsigned set) const { return true; }                         // if so, whether to reduce this set
    template <class R> DEVICE bool changes(const R &result) const { return true; }  // if so, whether to write this set
    template <class S> DEVICE void start(S &state, float sample) const {}  // called at each step with a value of the set
    template <class S> DEVICE void tally(S &state, int added) const {}     // called after a thread has added its values
    template <class S> DEVICE bool retries(S &states) const { return false; }  // whether to reduce again from these states
};

// Loads, reduces and writes one thread's share of the tensor.
template <class Op, bool EVEN> struct ThreadPass {
    using Result = typename Op::Result;
    Op &op;
    Share share;
    typename Op::Local locals[SLOTS];
    Item items[DEPTH];  // the vectors of the step that is in registers
    Vector<Element, LANES> vectors[DEPTH][Op::INPUTS ? Op::INPUTS : 1];

    DEVICE void fetch_locals() {
        if (Op::LOCAL_VARIES) return;
        UNROLL for (int slot = 0; slot < SLOTS; slot++) locals[slot] = op.local(share.place(slot));
    }

    DEVICE bool any_wanted() const {
        bool any = !op.repairs();
        if (!any && !share.idle) UNROLL for (int slot = 0; slot < SLOTS; slot++) any |= op.wanted(share.place(slot).set);
        return any && !share.idle;
    }

    DEVICE void read(int64 step) {
        UNROLL for (int depth = 0; depth < DEPTH; depth++) {
            const Item &item = items[depth] = share.template item<EVEN>(step, depth);
            UNROLL for (int input = 0; input < Op::INPUTS; input++) {
                const Element *from = op.input(input) + item.at;
                if (!EVEN) vectors[depth][input] = load<LANES>(from, item.lanes, item.readable);
                else if (item.readable) vectors[depth][input] = load_whole<LANES>(from);
            }
        }
    }

    // Calls `visit(at, lanes, points)` for each loaded vector that has any active lanes.
    template <class Visit> DEVICE void for_each(Visit visit) {
        UNROLL for (int depth = 0; depth < DEPTH; depth++) {
            const Item &item = items[depth];
            if (!item.lanes) continue;
            Point points[LANES];
            UNROLL for (int lane = 0; lane < LANES; lane++) {
                if (Op::LOCAL_VARIES && lane < SLOTS) locals[lane] = op.local(share.place(lane, item));
                points[lane].pixel = share.place(lane, item).pixel, points[lane].index = depth * LANES + lane;
                UNROLL for (int input = 0; input < Op::INPUTS; input++)
                    points[lane].value[input] = widen(vectors[depth][input][lane]);
            }
            if constexpr (Op::ROWS > 0) {
                UNROLL for (int row = 0; row < Op::ROWS; row++) {
                    auto from = op.row(row) + item.position;
                    auto values = op.instead_of_row(row);
                    if (op.row(row)) values = EVEN ? load_whole<LANES>(from) : load<LANES>(from, item.lanes, item.lanes == Share::ALL);
                    UNROLL for (int lane = 0; lane < LANES; lane++) points[lane].value[Op::INPUTS + row] = widen(values[lane]);
                }
            }
            visit(item.at, EVEN ? Share::ALL : item.lanes, points);
        }
    }

    // Reduces the thread's share into `states`. Returns the last step, which is still in registers.
    template <class State> DEVICE int64 reduce(State (&states)[SLOTS]) {
        int64 last = 0;
        Element samples[SLOTS];
        UNROLL for (int slot = 0; slot < SLOTS; slot++) samples[slot] = op.input(0)[share.template sample<EVEN>(slot)];
        for (bool again = true; again; again = op.retries(states)) {
            int counts[SLOTS] = {};
            for (int64 step = share.first_step(); share.has(step); step = share.next_step(last = step)) {
                read(step);
                UNROLL for (int slot = 0; slot < SLOTS; slot++) op.start(states[slot], widen(samples[slot]));
                for_each([&](int64, unsigned lanes, const Point (&points)[LANES]) {
                    UNROLL for (int lane = 0; lane < LANES; lane++)
                        if (lanes >> lane & 1) op.add(states[slot_of(lane)], locals[slot_of(lane)], points[lane]);
                    UNROLL for (int slot = 0; slot < SLOTS; slot++) counts[slot] += COLUMNS ? lanes >> slot & 1 : __popc(lanes);
                });
            }
            UNROLL for (int slot = 0; slot < SLOTS; slot++) op.tally(states[slot], counts[slot]);
        }
        return last;
    }

    DEVICE void write_held(const Result (&results)[SLOTS]) {
        for_each([&](int64 at, unsigned lanes, const Point (&points)[LANES]) {
            float values[LANES];
            UNROLL for (int lane = 0; lane < LANES; lane++)
                values[lane] = op.apply(results[slot_of(lane)], locals[slot_of(lane)], points[lane]);
            if (EVEN) store_whole(op.output() + at, rounded_lanes(values));
            else store(op.output() + at, rounded_lanes(values), lanes);
        });
    }
};

// Merges an array (members, sets) of states in shared memory, and leaves the totals in the first member's row.
// It merges four at a time, with as few waves as possible, and always in the same order.
template <class State> DEVICE void merge_in_block(State *states, unsigned sets, unsigned members) {
    __syncthreads();
    while (members > 1) {
        unsigned left = (members + 3) / 4;
        for (unsigned i = threadIdx.x; i < left * sets; i += BLOCK) {
            State total = states[i];
            UNROLL for (unsigned other = 1; other < 4; other++)
                if (i + other * left * sets < members * sets) total.merge(states[i + other * left * sets]);
            states[i] = total;
        }
        members = left;
        __syncthreads();
    }
}

// Reduces each team's share, and calls `done(state, slot)` once for each of its slots. Returns the thread's last step.
template <class Op, bool EVEN, class Done>
DEVICE int64 reduce_in_teams(ThreadPass<Op, EVEN> &pass, typename Op::State *shared, bool wanted, Done done) {
    const Share &share = pass.share;
    typename Op::State states[SLOTS];
    UNROLL for (int slot = 0; slot < SLOTS; slot++) states[slot] = Op::State::empty();
    int64 last = 0;
    if (wanted) pass.fetch_locals(), last = pass.reduce(states);
    if (share.member < share.team_size && share.team < share.teams)
        UNROLL for (int slot = 0; slot < SLOTS; slot++) shared[(share.member * SLOTS + slot) * share.teams + share.team] = states[slot];
    merge_in_block(shared, SLOTS * share.teams, share.team_size);
    if (!share.idle)
        for (int slot = share.member; slot < SLOTS; slot += share.team_size) done(shared[slot * share.teams + share.team], slot);
    __syncthreads();
    return last;
}

// The single-launch form, for teams that have whole sets. It writes backwards, starting with what is in registers or cached.
template <bool EVEN, class Op> DEVICE void reduce_and_write(Op &op, const Tiling &t) {
    __shared__ typename Op::State shared[BLOCK * SLOTS];
    using Result = typename Op::Result;
    static_assert(sizeof(Result) <= sizeof(*shared), "a result takes its state's place");
    for (int block = blockIdx.x; block < t.blocks; block += gridDim.x) {
        ThreadPass<Op, EVEN> pass = {op, Share(t, block, Op::SPANS_RUNS)};
        const Share &share = pass.share;
        bool wanted = pass.any_wanted();
        int64 last = reduce_in_teams(pass, shared, wanted, [&](typename Op::State &state, int slot) {
            Result result = op.finish(state, share.place(slot).set);
            memcpy(&state, &result, sizeof(result));
        });
        if (wanted && op.output()) {
            Result results[SLOTS];
            UNROLL for (int slot = 0; slot < SLOTS; slot++)
                memcpy(results + slot, shared + slot * share.teams + share.team, sizeof(Result));
            for (int64 step = last; step >= 0; step -= share.team_size * DEPTH) {
                if (step != last) pass.read(step);
                pass.write_held(results);
            }
        }
        if (block + gridDim.x < t.blocks) __syncthreads();
    }
}

// The first launch of the three-launch form: writes a state for each part.
template <bool EVEN, class Op> DEVICE void reduce_parts(Op &op, const Tiling &t, typename Op::State *parts) {
    __shared__ typename Op::State shared[BLOCK * SLOTS];
    for (int block = blockIdx.x; block < t.blocks; block += gridDim.x) {
        ThreadPass<Op, EVEN> pass = {op, Share(t, block, Op::SPANS_RUNS)};
        reduce_in_teams(pass, shared, pass.any_wanted(), [&](const typename Op::State &state, int slot) {
            parts[pass.share.partial(slot)] = state;
        });
    }
}

// The parts' states are an array (matrices, outer, sets, run). The second launch merges them over `outer` and `run`.
struct Merging { unsigned total, sets, outer, run, teams; };

// Calls `done(total, set)` for each set. `weigh(state, index)` may scale each part; `index` runs over the last two axes.
template <class State, class Weigh, class Done>
DEVICE void merge_parts(const State *parts, Merging m, unsigned block, Weigh weigh, Done done) {
    __shared__ State shared[BLOCK];
    unsigned team_size = BLOCK / m.teams, member = threadIdx.x / m.teams, set = block * m.teams + threadIdx.x % m.teams;
    unsigned matrix = set / m.sets, members = set < m.total ? m.outer * m.run : 0;
    State total = State::empty();
    for (; member < members; member += 4 * team_size) {
        State four[4];
        UNROLL for (int i = 0; i < 4; i++) {
            unsigned other = member + i * team_size, index = set % m.sets * m.run + other % m.run;
            four[i] = State::empty();
            if (other < members) four[i] = weigh(parts[((int64)matrix * m.outer + other / m.run) * m.sets * m.run + index], index);
        }
        four[0].merge(four[1]), four[2].merge(four[3]), four[0].merge(four[2]), total.merge(four[0]);
    }
    shared[threadIdx.x] = total;
    merge_in_block(shared, m.teams, team_size);
    if (threadIdx.x < m.teams && set < m.total) done(shared[threadIdx.x], set);
}

// The element-wise pass, which is also the third launch. `results` is null if there was no reduction.
template <bool EVEN, class Op> DEVICE void write_elements(Op &op, const Tiling &t, const typename Op::Result *results) {
    for (int block = blockIdx.x; block < t.blocks; block += gridDim.x) {
        ThreadPass<Op, EVEN> pass = {op, Share(t, block, false)};
        Share &share = pass.share;
        if (share.idle) continue;
        if (!EVEN) share.align_with(op.output());
        typename Op::Result own[SLOTS] = {};
        bool changes = false;
        UNROLL for (int slot = 0; slot < SLOTS; slot++) {
            if (sizeof(own[slot]) > 1) own[slot] = results[share.place(slot).set];
            changes |= op.changes(own[slot]);
        }
        if (op.repairs() && !changes) continue;
        pass.fetch_locals();
        for (int64 step = share.first_step(); share.has(step); step = share.next_step(step)) pass.read(step), pass.write_held(own);
    }
}
