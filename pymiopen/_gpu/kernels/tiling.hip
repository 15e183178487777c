// How threads share a packed tensor of images, channels and pixels. tiling.py chooses the numbers.
//
// A team of threads goes through vectors of LANES elements, each thread with DEPTH loads in flight. By rows, a team has a
// cell: one or more runs, each the pixels of one image and channel. With COLUMNS the tensor is a matrix whose columns
// each keep to one channel, and a team has a strip of LANES columns. Several teams may share either, each with a part.
#include "indices.hip"
#include "vectors.hip"

struct Tiling {
    int64 size;    // the elements of the tensor or, by columns, of one of its matrices
    int64 length;  // the elements of a run, or of a matrix's row
    int64 items;   // the vectors of a cell or strip
    int cells, blocks;
    Divisor parts, teams, team_size;
    Divisor channels, per_set;  // a set is the elements that are reduced together: `per_set` channels of one image
    int sets_per_image;         // 0 if a set is one channel of every image
    // By rows: a cell's runs, the steps between cells and between runs, in runs, and a run's vectors.
    int runs, cell_step, run_step;
    Divisor vectors;
    // By columns: a matrix's strips, how many columns a channel has side by side, and the blocks of a part.
    Divisor strips, run, blocks_a_part;
};

struct Location { int set, channel; int64 pixel; };

// One vector. `lanes` has a bit for each element that is the team's. `readable` means that one load may take all lanes.
struct Item { int64 at, position; int run; unsigned lanes; bool readable; };

constexpr int SLOTS = COLUMNS ? LANES : 1;  // how many sets a vector's lanes are in
DEVICE int slot_of(int lane) { return COLUMNS ? lane : 0; }

// Which vectors of the tensor one thread handles.
struct Share {
    static constexpr unsigned ALL = Vector<Element, LANES>::ALL;
    const Tiling &t;
    int teams, team_size, team, member, cell, part;
    int matrix = 0, column = 0;
    int lead = 0;  // by how many elements the vectors start early
    bool idle, several_runs;

    DEVICE Share(const Tiling &tiling, int block, bool may_have_runs) : t(tiling), teams(t.teams), team_size(t.team_size) {
        if (COLUMNS) {
            member = threadIdx.x, team = take(member, t.teams);
            part = block, cell = take(part, t.blocks_a_part) * teams + team;
            matrix = cell, column = take(matrix, t.strips) * LANES;
        } else {
            team = threadIdx.x, member = take(team, t.team_size);
            cell = block * teams + team, part = take(cell, t.parts);
        }
        idle = cell >= t.cells || member >= team_size || team >= teams, several_runs = may_have_runs && t.runs > 1;
    }

    // Shifts the vectors so that they are aligned in a misaligned tensor. By rows, cells must be single runs.
    DEVICE void align_with(const Element *tensor) { lead = misalignment<LANES>(COLUMNS ? tensor + matrix * t.size : tensor); }

    // A step is DEPTH items for each thread of the team, and is identified by the index of its first item.
    DEVICE int64 first_step() const { return (int64)part * (team_size * DEPTH); }
    DEVICE int64 next_step(int64 step) const { return step + (int64)t.parts * (team_size * DEPTH); }
    DEVICE bool has(int64 step) const { return step < t.items + (lead != 0); }

    // In an even tensor, as most are, each vector is wholly in or wholly out. That takes far fewer instructions and registers.
    template <bool EVEN> DEVICE Item item(int64 step, int depth) const { return EVEN ? even_item(step, depth) : ragged_item(step, depth); }

    DEVICE Item even_item(int64 step, int depth) const {
        bool row_short = COLUMNS && (t.items - 1) * t.length + column >= t.size;
        int ahead = depth * team_size, left = smaller<int64>(t.items - row_short - step - member, DEPTH * BLOCK);
        Item item = {};
        if (COLUMNS) {
            item.position = step + member + ahead;
            item.at = matrix * t.size + (step + member) * t.length + column + depth * (team_size * t.length);
        } else if (several_runs) {
            item.run = step + member + ahead, item.position = (unsigned)take(item.run, t.vectors) * (int64)LANES;
            item.at = (unsigned)(cell * t.cell_step + item.run * t.run_step) * t.length + item.position;
        } else {
            item.position = (step + member) * LANES + ahead * LANES;
            item.at = (unsigned)(cell * t.cell_step) * t.length + (step + member) * LANES + ahead * LANES;
        }
        item.readable = ahead < left, item.lanes = item.readable ? ALL : 0;
        return item;
    }

    DEVICE Item ragged_item(int64 step, int depth) const {
        Item item = {};
        if (COLUMNS) {
            int64 within = (step + member) * t.length + column - lead + depth * (team_size * t.length);
            item.at = matrix * t.size + within, item.position = step + member + depth * team_size;
            item.lanes = lanes_before<LANES>(t.size - within) & (depth ? ALL : lanes_from<LANES>(within));
            item.readable = item.lanes == ALL;
            return item;
        }
        int64 start = (unsigned)(cell * t.cell_step) * t.length;
        if (several_runs) {
            item.run = step + member + depth * team_size;
            int vector = take(item.run, t.vectors);
            start += (unsigned)(item.run * t.run_step) * t.length;
            item.position = (int64)vector * LANES - (unsigned)start % LANES;
            item.lanes = item.run < t.runs ? lanes_within<LANES>(item.position, t.length) : 0;
        } else {
            item.position = (step + member) * LANES - ((unsigned)start + lead) % LANES + depth * team_size * LANES;
            item.lanes = lanes_before<LANES>(t.length - item.position) & (depth ? ALL : lanes_from<LANES>(item.position));
        }
        item.at = start + item.position;
        item.readable = item.lanes && (unsigned long long)item.at < larger<int64>(t.size - LANES + 1, 0);
        return item;
    }

    // Returns the index of some element of a slot's set, from the thread's own first vector if possible.
    template <bool EVEN> DEVICE int64 sample(int slot) const {
        Item first = item<EVEN>(first_step(), 0);
        if (COLUMNS) return first.lanes >> slot & 1 ? first.at + slot : matrix * t.size;
        if (EVEN) return first.readable ? first.at : 0;
        if (several_runs && first.run >= t.runs) return 0;
        return first.at - first.position + smaller(larger<int64>(first.position, 0), t.length - 1);
    }

    // Returns a lane's set, channel and pixel. With no item, it returns those of the cell or column as a whole.
    DEVICE Location place(int lane, const Item &item = {}) const {
        int image = matrix, channel;
        int64 pixel = item.position + lane;
        if (COLUMNS) {
            bool row_before = column + lane < lead;
            int fold = quotient(column + lane - lead + (row_before ? (int)t.length : 0), t.run);
            channel = take(fold, t.channels), pixel = (item.position - row_before) * quotient((int)t.length, t.channels) + fold;
        } else {
            image = cell * t.cell_step + item.run * t.run_step, channel = take(image, t.channels);
        }
        return {image * t.sets_per_image + quotient(channel, t.per_set), channel, pixel};
    }

    // Returns the index in `parts` for this team's partial state of a slot.
    DEVICE int64 partial(int slot) const {
        return COLUMNS ? ((int64)matrix * t.parts + part) * t.length + column + slot : (int64)part * t.cells + cell;
    }
};
