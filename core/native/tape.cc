// Runs a tape of calls to the addon's own functions, here or on another thread. core/tape.ts writes it, and has its
// format. Each function checks its arguments as it does in a call from JavaScript.
#include <memory>
#include <string>
#include <utility>

#include "background.h"
#include "exports.h"
#include "pool.h"

namespace graphkin {
namespace {

// The order matches `Word` in core/tape.ts.
enum Word { kMissing, kNumber, kFlag, kArray, kFloats, kIndexes, kList, kWordCount };

constexpr int kMaxDepth = 4;

class Tape {
 public:
  Tape(napi_env env, Span<double> words, napi_value arrays) : words_(words) {
    uint32_t count;
    Require(napi_get_array_length(env, arrays, &count) == napi_ok, "expected a list of arrays");
    arrays_.resize(count, {Recorded::kArray});
    for (uint32_t at = 0; at < count; at++) {
      Recorded& array = arrays_[at];
      napi_value value;
      Check(napi_get_element(env, arrays, at, &value));
      Require(napi_get_typedarray_info(env, value, &array.type, &array.length, &array.data, nullptr, nullptr) == napi_ok, "expected a typed array");
    }
    arguments_.reserve(words.length / 2);
    while (next_ < words_.length) {
      const auto replay = AllExports()[Below(AllExports().size())].function.replay;
      Require(replay, "this function cannot be recorded");
      calls_.push_back({replay, arguments_.size(), Below(words_.length)});
      ReadArguments(calls_.back().count, 0);
    }
  }

  void Run() const {
    for (const Call& call : calls_) {
      Arguments in(arguments_.data() + call.first, call.count);
      call.replay(in);
    }
  }

 private:
  struct Call {
    void (*replay)(Arguments&);
    size_t first, count;
  };

  double Number() {
    Require(next_ < words_.length, "the tape is cut short");
    return words_.values[next_++];
  }

  size_t Below(size_t limit) {
    const double value = Number();
    Require(value >= 0 && value < double(limit), "the tape has a number that is out of range");
    return size_t(value);
  }

  // A list's elements follow it.
  void ReadArguments(size_t count, int depth) {
    Require(depth <= kMaxDepth, "the tape's lists are nested too deep");
    for (size_t at = 0; at < count; at++) {
      const auto word = Word(Below(kWordCount));
      const size_t place = arguments_.size();
      arguments_.push_back(Argument(word));
      if (word != kList) continue;
      ReadArguments(arguments_[place].length, depth + 1);
      arguments_[place].nested = arguments_.size() - place - 1;
    }
  }

  Recorded Argument(Word word) {
    if (word == kList) return {Recorded::kList, 0, napi_uint8_array, nullptr, Below(words_.length)};
    if (word == kMissing) return {};
    if (word == kNumber || word == kFlag) return {word == kNumber ? Recorded::kNumber : Recorded::kFlag, Number()};
    const Recorded& array = arrays_[Below(arrays_.size())];
    if (word == kArray) return array;
    Require(array.type == napi_float32_array, "expected a Float32Array");
    const size_t start = Below(array.length + 1), length = Below(array.length - start + 1);
    return {Recorded::kArray, 0, word == kFloats ? napi_float32_array : napi_int32_array, static_cast<float*>(array.data) + start, length};
  }

  // Read only while the tape is made.
  const Span<double> words_;
  size_t next_ = 0;
  std::vector<Recorded> arrays_, arguments_;
  std::vector<Call> calls_;
};

void RunTape(Arguments& in) {
  const auto words = in.Doubles();
  Tape(in.env(), words, in.Next()).Run();
}

napi_value RunTapeOnThread(Arguments& in) {
  const auto words = in.Doubles();
  const napi_value arrays = in.Next();
  std::function<void()> run = [tape = Tape(in.env(), words, arrays)] { tape.Run(); };
  return RunInBackground(in.env(), arrays, in.Flag() ? GivingWay(std::move(run)) : std::move(run));
}

struct TapeErrand : Errand {
  const Tape tape;
  std::string problem;

  explicit TapeErrand(Tape&& given) : Errand{Run}, tape(std::move(given)) {}

  static void Run(Errand& errand) {
    TapeErrand& own = static_cast<TapeErrand&>(errand);
    try {
      own.tape.Run();
    } catch (const std::exception& error) {
      own.problem = error.what();
    }
  }
};

// No destructor frees it, since a helper may still be at work when the process exits.
thread_local TapeErrand* begun = nullptr;

// Also before the arrays of a JavaScript thread that is ended are freed.
void FinishBegun(void*) { FinishErrand(*begun); }

void BeginTape(Arguments& in) {
  Require(!begun, "another tape has not been finished");
  const auto words = in.Doubles();
  begun = new TapeErrand(Tape(in.env(), words, in.Next()));
  Check(napi_add_env_cleanup_hook(in.env(), FinishBegun, nullptr));
  BeginErrand(*begun);
}

napi_value IsTapeDone(Arguments& in) {
  napi_value result;
  Check(napi_get_boolean(in.env(), begun && begun->is_done.load(), &result));
  return result;
}

void FinishTape(Arguments& in) {
  const napi_env env = in.env();
  Require(begun != nullptr, "no tape has been begun");
  napi_remove_env_cleanup_hook(env, FinishBegun, nullptr);
  FinishBegun(nullptr);
  const std::unique_ptr<TapeErrand> own(std::exchange(begun, nullptr));
  Require(own->problem.empty(), own->problem.c_str());
}

// Every function's name, at the number by which a tape calls it.
napi_value FunctionNames(Arguments& in) {
  napi_value names, name;
  Check(napi_create_array(in.env(), &names));
  for (uint32_t at = 0; at < AllExports().size(); at++) {
    Check(napi_create_string_latin1(in.env(), AllExports()[at].name, NAPI_AUTO_LENGTH, &name));
    Check(napi_set_element(in.env(), names, at, name));
  }
  return names;
}

const Exports kExports = {{"runTape", Guarded<RunTape>}, {"runTapeOnThread", Guarded<RunTapeOnThread>}, {"beginTape", Guarded<BeginTape>},
                          {"isTapeDone", Guarded<IsTapeDone>}, {"finishTape", Guarded<FinishTape>}, {"functionNames", Guarded<FunctionNames>}};

}  // namespace
}  // namespace graphkin
