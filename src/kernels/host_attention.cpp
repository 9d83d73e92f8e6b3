// Attention on the host. A task is one sequence and one key head; it takes a tile of queries at a
// time against all the keys, so its memory is linear in the length. Where such tasks are too few
// for the threads, each thread takes a share of every task's tiles.
#include <omp.h>

#include <algorithm>
#include <cstring>
#include <exception>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "host_kernels.hpp"
#include "host_lanes.hpp"
#include "lockstep/base/range.hpp"
#include "lockstep/kernels/attention.hpp"

namespace lockstep {
namespace {

constexpr int tile_rows = 128;

// Turns scores into dropped probabilities, and returns the log-sum-exp.
float softmax_row(float* scores, int seen, RowMask mask) {
  const float top = HostLanes::max(seen, [&](int j) { return scores[j]; });
  const float total = HostLanes::sum(seen, [&](int j) {
    const float weight = fast_exp(scores[j] - top);
    scores[j] = weight * mask(j);
    return weight;
  });
  const float inverse = 1 / total;
  HostLanes::each(seen, [&](int j) { scores[j] *= inverse; });
  return top + std::log(total);
}

// Turns scores into dropped probabilities, and `slopes` from their gradient into the scores':
// dS = P (dP - sum(P dP)).
void softmax_row_backward(float* scores, float* slopes, int seen, float log_sum, RowMask mask) {
  const float expected = HostLanes::sum(seen, [&](int j) {
    scores[j] = fast_exp(scores[j] - log_sum);
    slopes[j] *= mask(j);
    return scores[j] * slopes[j];
  });
  HostLanes::each(seen, [&](int j) {
    slopes[j] = scores[j] * (slopes[j] - expected);
    scores[j] *= mask(j);
  });
}

void add(const float* from, int count, float* to) {
  HostLanes::each(count, [&](int j) { to[j] += from[j]; });
}

// Every `count`th tile, from the one numbered `first`.
struct TileShare {
  int64_t first = 0;
  int64_t count = 1;
};

class HeadTask {
 public:
  static int64_t scratch_size(const Attention& attention) {
    int64_t longest = 0;
    int64_t longest_asking = 0;
    for (int64_t i = 0; i < attention.keys.count(); ++i) {
      if (attention.queries.length(i) == 0) continue;
      longest = std::max<int64_t>(longest, attention.keys.length(i));
      longest_asking = std::max<int64_t>(longest_asking, attention.queries.length(i));
    }
    const int64_t size = attention.head_size;
    const int64_t of_bias = attention.bias.reach > 0 ? 2 * (longest + longest_asking) : 0;
    return ceil_div((4 * longest * size) + (2 * (longest + size) * tile_rows) + of_bias, 16) * 16;
  }

  HeadTask(const Attention& attention, int64_t task, InstructionSet set, float* scratch,
           TileShare share = {})
      : a_(attention),
        set_(set),
        share_(share),
        size_(a_.head_size),
        key_head_(static_cast<int>(task % a_.key_heads)),
        sequence_(task / a_.key_heads),
        queries_{a_.queries.offsets[sequence_], a_.queries.offsets[sequence_ + 1]},
        keys_{a_.keys.offsets[sequence_], a_.keys.offsets[sequence_ + 1]} {
    if (queries_.empty()) return;  // Its keys may be the unused room of a cache.
    const auto take = [&](int64_t count) { return std::exchange(scratch, scratch + count); };
    for (float** head : {&key_, &value_, &d_key_, &d_value_}) *head = take(keys_.size() * size_);
    for (float** tile : {&query_, &mixed_}) *tile = take(tile_rows * size_);
    for (float** tile : {&scores_, &slopes_}) *tile = take(tile_rows * keys_.size());
    if (a_.bias.reach > 0) {
      for (float** line : {&bias_, &d_bias_}) *line = take(diagonals());
    }
    load(a_.key, keys_, key_head_, key_);
    load(a_.value, keys_, key_head_, value_);
  }

  void forward() {
    each_tile([&](Range tile, int head, int width) {
      each_row(tile, width, [&](int64_t token, int64_t at, int seen) {
        a_.log_sums[(token * a_.heads) + head] =
            softmax_row(scores_ + at, seen, a_.dropout.row(token, head));
      });
      sgemm(tile.size(), size_, width, 1, {scores_, width}, {value_, size_}, mixed_, size_, false);
      store(mixed_, tile, head, a_.out);
    });
  }

  // The gradients of the keys and values stay here until store_gradients.
  void backward(const AttentionGradients& d) {
    if (queries_.empty()) return;
    std::fill_n(d_key_, keys_.size() * size_, 0.0F);
    std::fill_n(d_value_, keys_.size() * size_, 0.0F);
    each_tile([&](Range tile, int head, int width) {
      const int64_t rows = tile.size();
      load(d.out, tile, head, mixed_);
      sgemm(rows, width, size_, 1, {mixed_, size_}, {value_, size_, true}, slopes_, width, false);
      each_row(tile, width, [&](int64_t token, int64_t at, int seen) {
        softmax_row_backward(scores_ + at, slopes_ + at, seen,
                             a_.log_sums[(token * a_.heads) + head], a_.dropout.row(token, head));
        std::fill(slopes_ + at + seen, slopes_ + at + width, 0.0F);
        if (d.bias != nullptr) add(slopes_ + at, seen, d_bias_ + first_diagonal(token));
      });
      if (d.bias != nullptr && tile.end == queries_.end) store_bias_gradient(head, d.bias);
      sgemm(width, size_, rows, 1, {scores_, width, true}, {mixed_, size_}, d_value_, size_, true);
      sgemm(width, size_, rows, a_.scale, {slopes_, width, true}, {query_, size_}, d_key_, size_,
            true);
      sgemm(rows, size_, width, a_.scale, {slopes_, width}, {key_, size_}, mixed_, size_, false);
      store(mixed_, tile, head, d.query);
    });
  }

  void add_gradients_of(const HeadTask& other) {
    if (queries_.empty()) return;
    const auto count = static_cast<int>(keys_.size() * size_);
    add(other.d_key_, count, d_key_);
    add(other.d_value_, count, d_value_);
  }

  void store_gradients(const AttentionGradients& d) const {
    if (queries_.empty()) {
      for (const HeadRows rows : {d.key, d.value}) zero(keys_, key_head_, rows);
      return;
    }
    store(d_key_, keys_, key_head_, d.key);
    store(d_value_, keys_, key_head_, d.value);
  }

 private:
  int keys_seen_by(int64_t token) const {
    return static_cast<int>(keys_.size() - (a_.causal ? queries_.end - 1 - token : 0));
  }

  // Scores on one diagonal have one distance. The first is that of the last query and the first
  // key.
  int diagonals() const { return static_cast<int>(queries_.size() + keys_.size() - 1); }
  int64_t first_diagonal(int64_t token) const { return queries_.end - 1 - token; }
  int64_t bias_index(int diagonal, int head) const {
    const int distance = diagonal - static_cast<int>(keys_.size() - 1);
    return (int64_t{a_.bias.row_of(distance)} * a_.heads) + head;
  }

  void load_bias(int head) {
    with_float_type(a_.dtype, [&]<class T>(T) {
      const T* const values = static_cast<const T*>(a_.bias.values);
      for (int i = 0; i < diagonals(); ++i) bias_[i] = widen(values[bias_index(i, head)]);
    });
    std::fill_n(d_bias_, diagonals(), 0.0F);
  }

  void store_bias_gradient(int head, float* parts) const {
    float* const part =
        parts + (BiasParts::first_of(sequence_, queries_.begin) * a_.bias.distances() * a_.heads);
    for (int i = 0; i < diagonals(); ++i) part[bias_index(i, head)] += d_bias_[i];
  }

  // Calls body(tile, head, width) with the tile's queries loaded and its scores computed.
  void each_tile(const auto& body) {
    if (queries_.empty()) return;
    const int group = a_.heads / a_.key_heads;
    const int64_t step = ceil_div(queries_.size(), ceil_div(queries_.size(), tile_rows));
    int64_t tiles = 0;
    for (int head = key_head_ * group; head < (key_head_ + 1) * group; ++head) {
      if (bias_ != nullptr) load_bias(head);
      for (int64_t first = queries_.begin; first < queries_.end; first += step) {
        if (tiles++ % share_.count != share_.first) continue;
        const Range tile = queries_.within({first, first + step});
        const int width = keys_seen_by(tile.end - 1);
        load(a_.query, tile, head, query_);
        sgemm(tile.size(), width, size_, a_.scale, {query_, size_}, {key_, size_, true}, scores_,
              width, false);
        body(tile, head, width);
      }
    }
  }

  // Calls body(token, where its scores begin, keys seen), and zeroes the scores of unseen keys.
  void each_row(Range tile, int width, const auto& body) {
    run_with(set_, [&] {
      for (int64_t token = tile.begin; token < tile.end; ++token) {
        const int64_t at = (token - tile.begin) * width;
        const int seen = keys_seen_by(token);
        if (bias_ != nullptr) add(bias_ + first_diagonal(token), seen, scores_ + at);
        body(token, at, seen);
        std::fill(scores_ + at + seen, scores_ + at + width, 0.0F);
      }
    });
  }

  void* address(HeadRows rows, int64_t token, int head) const {
    const int64_t element = (token * rows.stride) + (head * size_);
    return static_cast<std::byte*>(rows.data) + (element * size_of(a_.dtype));
  }

  void load(HeadRows from, Range tokens, int head, float* to) const {
    for (int64_t token = tokens.begin; token < tokens.end; ++token, to += size_) {
      convert(address(from, token, head), a_.dtype, to, DType::f32, size_);
    }
  }

  void store(const float* from, Range tokens, int head, HeadRows to) const {
    for (int64_t token = tokens.begin; token < tokens.end; ++token, from += size_) {
      convert(from, DType::f32, address(to, token, head), a_.dtype, size_);
    }
  }

  void zero(Range tokens, int head, HeadRows rows) const {
    for (int64_t token = tokens.begin; token < tokens.end; ++token) {
      std::memset(address(rows, token, head), 0, size_ * size_of(a_.dtype));
    }
  }

  const Attention& a_;
  InstructionSet set_;
  TileShare share_;
  int64_t size_;
  int key_head_;
  int64_t sequence_;
  Range queries_;
  Range keys_;
  float* key_ = nullptr;  // These four are [keys, head size].
  float* value_ = nullptr;
  float* d_key_ = nullptr;
  float* d_value_ = nullptr;
  float* query_ = nullptr;  // These two are [tile, head size].
  float* mixed_ = nullptr;
  float* scores_ = nullptr;  // These two are [tile, keys].
  float* slopes_ = nullptr;
  float* bias_ = nullptr;  // These two are [diagonals], of one head.
  float* d_bias_ = nullptr;
};

// A product can fail, and an exception that left a parallel region would end the process.
void run_fallible_tasks(HostTarget target, const char* label, int64_t count, const auto& task) {
  std::exception_ptr failure;
  std::mutex mutex;
  target.run_tasks(label, count, [&](int64_t index) {
    try {
      task(index);
    } catch (...) {
      const std::scoped_lock lock(mutex);
      failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

// A bias's gradient is gathered tile after tile, so such a task stays whole.
bool shares_tiles(const Attention& attention, int64_t tasks, int64_t threads) {
  if (tasks == 0 || tasks % threads == 0 || tasks > 4 * threads || attention.bias.reach > 0)
    return false;
  const int64_t rows =
      int64_t{attention.queries.offsets[attention.queries.count()]} * attention.heads;
  return rows / tile_rows >= 4 * tasks * threads;
}

// Calls body(task) for each task or share of one, and then finish(the shares of that task).
void run_heads(HostTarget target, const char* label, const Attention& attention, Scratch& scratch,
               const auto& body, const auto& finish) {
  const int64_t threads = omp_get_max_threads();
  const int64_t tasks = attention.queries.count() * attention.key_heads;
  const int64_t each = HeadTask::scratch_size(attention);
  float* const memory = scratch.take(each * threads);
  if (!shares_tiles(attention, tasks, threads)) {
    run_fallible_tasks(target, label, tasks, [&](int64_t index) {
      std::optional<HeadTask> task(std::in_place, attention, index, target.set,
                                   memory + (each * omp_get_thread_num()));
      body(*task);
      finish(std::span(&task, 1));
    });
    return;
  }
  std::vector<std::optional<HeadTask>> shares(threads);
  for (int64_t index = 0; index < tasks; ++index) {
    run_fallible_tasks(target, label, threads, [&](int64_t share) {
      body(shares[share].emplace(attention, index, target.set, memory + (each * share),
                                 TileShare{share, threads}));
    });
    finish(std::span(shares));
  }
}

}  // namespace

void host_attend(HostTarget target, const Attention& attention, Scratch& scratch) {
  run_heads(
      target, "attention_forward", attention, scratch, [](HeadTask& task) { task.forward(); },
      [](auto /*shares*/) {});
}

void host_attend_backward(HostTarget target, const Attention& attention,
                          const AttentionGradients& gradients, Scratch& scratch) {
  run_heads(
      target, "attention_backward", attention, scratch,
      [&](HeadTask& task) { task.backward(gradients); },
      [&](auto shares) {
        for (const auto& other : shares.subspan(1)) shares[0]->add_gradients_of(*other);
        shares[0]->store_gradients(gradients);
      });
}

}  // namespace lockstep
