/* A recurrent layer: one job for each time step, whose tasks are runs of its units.
 *
 * An earlier step has multiplied all the inputs. Here a gate is a product with the state,
 * whose epilogue adds the input's share and applies the gate's curve. */
#include "layer_steps.h"

typedef enum {
    CELL_RNN,
    CELL_GRU,
    CELL_GRU_RESET_AFTER,
    CELL_LSTM,
    CELL_LSTM_COUPLED,
    CELL_COUNT
} Cell;

static const size_t GATES[CELL_COUNT] = {1, 3, 3, 4, 4};

enum { BLOCK_ROWS = 8 * TILE_ROWS, TASK_PRODUCTS = 1 << 16, MOST_CURVES = 3 };

typedef struct {
    Cell cell;
    int reverse;
    size_t times, batch, directions, units;
    const float *inputs; /* [times][batch][directions][gates][units], with the biases */
    const float *packed; /* each direction's and gate's panels */
    const float *bias;   /* like a row of `inputs`; only a reset after the product needs it */
    const float *first_h, *first_c;
    float *y, *h, *c;
    const void *lengths;
    bool are_lengths_wide;
    Epilogue curves[MOST_CURVES];
} RecurrentStep;

/* The gates of one time step, and then two arrays like the state. */
Scratch recurrent_scratch(size_t state_values) {
    return (Scratch){(GATES[CELL_LSTM] + 2) * state_values * sizeof(float), 0};
}

static bool read_curves(PyObject *tuple, Epilogue *curves) {
    if (!require(PyTuple_Size(tuple) == MOST_CURVES, "the curves are not three")) return false;
    for (int i = 0; i < MOST_CURVES; i++) {
        PyObject *item = PyTuple_GetItem(tuple, i);
        const char *name;
        if (!require(PyTuple_Check(item), "a curve is not a tuple") ||
            !PyArg_ParseTuple(item, "sff", &name, &curves[i].a, &curves[i].b) ||
            !read_curve(name, &curves[i]))
            return false;
    }
    return true;
}

/* (cell, reverse, directions, units, curves, inputs, packed, bias, y, the first h, the last h,
 * the first c, the last c, lengths or None). Only an LSTM's c is used. */
bool check_recurrent(Program *self, PyObject *args, Step *step) {
    static const char *const names[CELL_COUNT] = {"Rnn", "Gru", "GruResetAfter", "Lstm",
                                                  "LstmCoupled"};
    RecurrentStep *s = NEW_DATA(RecurrentStep, self, step);
    PyObject *curves, *o[8], *lengths_object;
    Span inputs, packed, bias, y, first_h, h, first_c, c, lengths = {0};
    const char *name;
    size_t depth;
    int cell;
    if (!s ||
        !PyArg_ParseTuple(args, "spO&O&O!OOOOOOOOO", &name, &s->reverse, to_count, &s->directions,
                          to_count, &s->units, &PyTuple_Type, &curves, &o[0], &o[1], &o[2], &o[3],
                          &o[4], &o[5], &o[6], &o[7], &lengths_object) ||
        !to_choice(name, names, CELL_COUNT, &cell) || !read_curves(curves, s->curves) ||
        !hold_floats(self, o[0], READ, &inputs) || !hold_floats(self, o[1], READ, &packed) ||
        !hold_floats(self, o[2], READ, &bias) || !hold_floats(self, o[3], WRITE, &y) ||
        !hold_floats(self, o[4], READ, &first_h) || !hold_floats(self, o[5], WRITE, &h) ||
        !hold_floats(self, o[6], READ, &first_c) || !hold_floats(self, o[7], WRITE, &c) ||
        (lengths_object != Py_None && !program_hold(self, lengths_object, READ, 4, &lengths)) ||
        !count_rows(h, s->directions * s->units, &s->batch) || !count_rows(y, h.count, &s->times))
        return false;
    s->cell = (Cell)cell;
    s->inputs = inputs.data, s->packed = packed.data, s->bias = bias.data, s->y = y.data;
    s->first_h = first_h.data, s->h = h.data, s->first_c = first_c.data, s->c = c.data;
    s->lengths = lengths.data, s->are_lengths_wide = lengths.count == 2 * s->batch;
    step->need = recurrent_scratch(h.count);
    step->can_be_long = true;
    size_t gates = s->directions * GATES[cell];
    return has_size(first_h, h.count) && has_size(first_c, h.count) && has_size(c, h.count) &&
           has_size(inputs, y.count * GATES[cell]) && has_size(bias, gates * s->units) &&
           (!lengths.data || s->are_lengths_wide || has_size(lengths, s->batch)) &&
           count_rows(packed, gates * round_up(s->units, STRIP), &depth) &&
           require(depth == s->units, "the weights have the wrong size");
}

/* A negative length comes out as too long. */
static size_t length_of(const RecurrentStep *s, size_t sequence) {
    if (!s->lengths) return s->times;
    if (!s->are_lengths_wide) return (size_t)((const int32_t *)s->lengths)[sequence];
    size_t length;
    memcpy(&length, (const uint8_t *)s->lengths + sequence * sizeof length, sizeof length);
    return length;
}

typedef struct {
    const RecurrentStep *step;
    const LayerKernels *kernels;
    size_t round, units_each, parts;
    bool only_resets; /* a GRU that resets before its product needs all of those first */
    float *gates, *h, *next_h, *reset_h;
} Job;

/* Some units of some sequences in one direction. */
typedef struct {
    size_t direction, time, sequence, rows, unit, units;
} Part;

static size_t gate_pitch(const RecurrentStep *s) {
    return s->directions * GATES[s->cell] * s->units;
}

static Region gate_region(const RecurrentStep *s, Part part, size_t gate) {
    size_t channel = (part.direction * GATES[s->cell] + gate) * s->units + part.unit;
    return (Region){part.sequence * gate_pitch(s) + channel, channel, part.rows, part.units};
}

/* Into the gates, through one of the curves. */
static Epilogue to_gates(const Job *job, int curve) {
    Epilogue e = job->step->curves[curve];
    e.out = job->gates, e.channels = gate_pitch(job->step);
    return e;
}

/* Multiply a state by one gate's weights. A `curve` of -1 adds the bias, and not the input. */
static void compute_gate(const Job *job, Part part, size_t gate, const float *state, int curve) {
    const RecurrentStep *s = job->step;
    Epilogue e = to_gates(job, curve < 0 ? 0 : curve);
    if (curve < 0)
        e.curve = CURVE_NONE, e.terms = s->bias, e.term_count = 1;
    else
        e.residual = s->inputs + part.time * s->batch * e.channels;
    size_t starts[BLOCK_ROWS], offset = 0;
    for (size_t i = 0; i < part.rows; i++)
        starts[i] = (part.direction * s->batch + part.sequence + i) * s->units;
    size_t filter =
        (part.direction * GATES[s->cell] + gate) * round_up(s->units, STRIP) + part.unit;
    Panel p = {state,    s->packed + filter * s->units, starts, &offset, 1,
               s->units, gate_region(s, part, gate)};
    job->kernels->multiply(&p, &e);
}

static void curve_in_place(const Job *job, Region gate, int curve) {
    Epilogue e = to_gates(job, curve);
    job->kernels->finish(job->gates + gate.at, e.channels, gate, &e);
}

/* Run `body` for each of a part's values: `i` in a state, and `g[gate * units]` in the gates. */
#define EACH_UNIT(body)                                                                            \
    for (size_t row = 0; row < part.rows; row++) {                                                 \
        size_t i = (part.direction * s->batch + part.sequence + row) * units + part.unit;          \
        float *restrict g = job->gates + gate_region(s, part, 0).at + row * gate_pitch(s);         \
        if (part.time < length_of(s, part.sequence + row))                                         \
            for (size_t end = i + part.units; i < end; i++, g++) body;                             \
    }

static void advance_gru(const Job *job, Part part) {
    const RecurrentStep *s = job->step;
    size_t units = s->units;
    if (s->cell == CELL_GRU && job->only_resets) {
        compute_gate(job, part, 1, job->h, 0);
        EACH_UNIT(job->reset_h[i] = g[units] * job->h[i]);
        return;
    }
    compute_gate(job, part, 0, job->h, 0);
    if (s->cell == CELL_GRU) {
        compute_gate(job, part, 2, job->reset_h, 1);
    } else {
        const float *inputs = s->inputs + part.time * s->batch * gate_pitch(s) + 2 * units;
        compute_gate(job, part, 1, job->h, 0);
        compute_gate(job, part, 2, job->h, -1);
        EACH_UNIT(g[2 * units] = inputs[g - job->gates] + g[units] * g[2 * units]);
        curve_in_place(job, gate_region(s, part, 2), 1);
    }
    EACH_UNIT(job->next_h[i] = (1 - g[0]) * g[2 * units] + g[0] * job->h[i]);
}

/* The gates are input, output, forget and cell. */
static void advance_lstm(const Job *job, Part part) {
    const RecurrentStep *s = job->step;
    size_t units = s->units;
    for (size_t gate = 0; gate < 4; gate++) compute_gate(job, part, gate, job->h, gate == 3);
    if (s->cell == CELL_LSTM_COUPLED) EACH_UNIT(g[2 * units] = 1 - g[0]);
    EACH_UNIT(g[0] = s->c[i] = g[2 * units] * s->c[i] + g[0] * g[3 * units]);
    curve_in_place(job, gate_region(s, part, 0), 2);
    EACH_UNIT(job->next_h[i] = g[units] * g[0]);
}

static void advance(const Job *job, Part part) {
    const RecurrentStep *s = job->step;
    size_t units = s->units, bytes = part.units * sizeof(float);
    if (s->cell >= CELL_LSTM) {
        advance_lstm(job, part);
    } else if (s->cell >= CELL_GRU) {
        advance_gru(job, part);
    } else {
        compute_gate(job, part, 0, job->h, 0);
        EACH_UNIT(job->next_h[i] = g[0]);
    }
    for (size_t b = part.sequence; !job->only_resets && b < part.sequence + part.rows; b++) {
        size_t i = (part.direction * s->batch + b) * units + part.unit;
        float *y = s->y + ((part.time * s->batch + b) * s->directions + part.direction) * units +
                   part.unit;
        if (part.time < length_of(s, b)) {
            memcpy(y, job->next_h + i, bytes);
        } else { /* past its end, a sequence keeps its state */
            memset(y, 0, bytes);
            memcpy(job->next_h + i, job->h + i, bytes);
        }
    }
}

static void task(const void *argument, size_t index, int thread) {
    const Job *job = argument;
    const RecurrentStep *s = job->step;
    size_t blocks = ceil_div(s->batch, BLOCK_ROWS), span = job->kernels->span;
    Part part = {index / job->parts / blocks, .sequence = index / job->parts % blocks * BLOCK_ROWS,
                 .unit = index % job->parts * job->units_each};
    part.time = s->reverse || part.direction ? s->times - 1 - job->round : job->round;
    part.rows = smaller(BLOCK_ROWS, s->batch - part.sequence);
    for (size_t end = smaller(s->units, part.unit + job->units_each); part.unit < end;
         part.unit += span) {
        part.units = smaller(span, s->units - part.unit);
        advance(job, part);
    }
}

bool run_recurrent(const Step *step, const Context *context) {
    const RecurrentStep *s = HELD_DATA(RecurrentStep, step);
    for (size_t b = 0; b < s->batch; b++)
        if (length_of(s, b) > s->times) return false;
    size_t values = s->directions * s->batch * s->units, bytes = values * sizeof(float);
    size_t unit_work = smaller(s->batch, BLOCK_ROWS) * GATES[s->cell] * s->units;
    Job job = {s, context->kernels->layers, .gates = (float *)context->scratch, .h = s->h};
    job.next_h = job.gates + GATES[s->cell] * values, job.reset_h = job.next_h + values;
    job.units_each = round_up(ceil_div(TASK_PRODUCTS, unit_work), job.kernels->span);
    job.parts = ceil_div(s->units, job.units_each);
    size_t tasks = s->directions * ceil_div(s->batch, BLOCK_ROWS) * job.parts;
    memmove(s->h, s->first_h, bytes);
    if (s->cell >= CELL_LSTM) memmove(s->c, s->first_c, bytes);
    for (; job.round < s->times; job.round++) {
        if ((job.only_resets = s->cell == CELL_GRU)) pool_run(context->pool, task, &job, tasks);
        job.only_resets = false;
        pool_run(context->pool, task, &job, tasks);
        float *done = job.next_h;
        job.next_h = job.h, job.h = done;
    }
    memmove(s->h, job.h, bytes);
    return true;
}
