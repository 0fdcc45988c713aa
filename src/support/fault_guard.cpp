#include "support/fault_guard.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <csetjmp>
#include <cstdint>
#include <span>
#include <utility>

#include "support/fork_lock.hpp"

namespace ferry::detail {
namespace {

constexpr std::array caught_signals = {SIGFPE, SIGSEGV, SIGBUS, SIGABRT};

/// A bit for each of those: zeros may be divided by, and tags may fail an assertion.
constexpr unsigned caught_with_zeros = 0b0111;
constexpr unsigned caught_with_tags = 0b1110;

/// The zeros have pages that fault on both sides, so that a search for a sentinel does not run into other memory.
constexpr std::size_t zero_bytes = std::size_t{256} * 1024;
constexpr std::size_t fenced_bytes = 3 * zero_bytes;
constexpr std::size_t page_bytes = 4096;
constexpr int most_faults = 64;
constexpr int most_tagged_reads = 4096;

/// In the kernel's half: a read there faults, and the processor says where.
constexpr address forbidden = address{0xFFFF9} << 44;

#ifdef __x86_64__
auto pointer_registers(mcontext_t& state) { return std::span(state.gregs).first(REG_RSP); }
address instruction(const mcontext_t& state) { return static_cast<address>(state.gregs[REG_RIP]); }
#else
auto pointer_registers(mcontext_t& state) { return std::span(state.regs); }
address instruction(const mcontext_t& state) { return state.pc; }
#endif

std::byte* map_zeros() {
  void* const fenced = mmap(nullptr, fenced_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (fenced == MAP_FAILED) return nullptr;
  mprotect(static_cast<std::byte*>(fenced) + zero_bytes, zero_bytes, PROT_READ | PROT_WRITE);
  return static_cast<std::byte*>(fenced);
}

/// One `run`. The innermost on a thread takes its faults.
class guarded_run {
 public:
  static inline thread_local guarded_run* innermost = nullptr;

  guarded_run(std::byte*& zeros, const tag_policy* tags) : zeros_(&zeros), tags_(tags) {}
  guarded_run(const guarded_run&) = delete;
  guarded_run& operator=(const guarded_run&) = delete;
  ~guarded_run() { innermost = outer_; }

  [[nodiscard]] bool has_tags() const { return tags_ != nullptr; }

  /// False if no tag is to blame. Each tagged register is turned to a forbidden address, until that is what is read.
  bool untag(address place, mcontext_t& state) {
    const auto registers = pointer_registers(state);
    using word = decltype(registers)::value_type;
    std::size_t next = 0;
    if (const address suspect = std::exchange(suspect_, 0); suspect != 0) {
      registers[turned_] = static_cast<word>(suspect);
      if ((place & address_mask) >> 40 == (forbidden & address_mask) >> 40) {
        if (tagged_reads_++ == 0) first_.pointer = suspect;
        if (tagged_reads_ > most_tagged_reads || !tags_->may_follow(suspect & address_mask)) jump();
        // A loop compares the pointer with others.
        for (word& one : registers) {
          if (is_tagged(static_cast<address>(one))) one &= static_cast<word>(address_mask);
        }
        return true;
      }
      next = turned_ + 1;
    }
    while (next != registers.size() && !is_tagged(static_cast<address>(registers[next]))) ++next;
    if (next == registers.size()) return untag_shadows(registers);
    turned_ = next;
    suspect_ = static_cast<address>(std::exchange(registers[next], static_cast<word>(forbidden + (address{1} << 39))));
    return true;
  }

  /// Nothing says which register held the pointer. One at a time is turned towards the zeros: if the same instruction
  /// faults again it was another, and gets its value back. False if there is none left to try.
  bool divert(address place, mcontext_t& state) {
    const auto registers = pointer_registers(state);
    using word = decltype(registers)::value_type;
    if (faults_ != 0 && instruction(state) == instruction_ &&
        std::bit_cast<address>(registers[turned_]) == turned_to_) {
      registers[turned_] = static_cast<word>(turned_from_);
    } else {
      ++faults_;
      instruction_ = instruction(state);
      place_ = place;
      tried_ = 0;
      if (faults_ == 1) first_.place = place;
    }
    if (*zeros_ == nullptr) *zeros_ = map_zeros();
    if (faults_ > most_faults || *zeros_ == nullptr || tried_ == (1U << registers.size()) - 1) return false;

    turned_ = likeliest(registers);
    tried_ |= 1U << turned_;
    turned_from_ = static_cast<address>(registers[turned_]);
    if (faults_ == 1) first_.pointer = turned_from_;
    const address read = place_ != 0 ? place_ : turned_from_;
    turned_to_ = turned_from_ - read + address_of(*zeros_) + (fenced_bytes / 2) + (read % page_bytes);
    registers[turned_] = static_cast<word>(turned_to_);
    return true;
  }

  [[noreturn]] void jump() {
    first_.jumped = true;
    siglongjmp(resume, 1);
  }

  [[nodiscard]] std::optional<wild_read> outcome() const {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return faults_ + tagged_reads_ != 0 || first_.jumped ? std::optional(first_) : std::nullopt;
  }

  sigjmp_buf resume;

 private:
  /// AddressSanitizer first looks an address up by an eighth of it. Once that has passed, the read itself faults.
  template <class Registers>
  static bool untag_shadows(Registers registers) {
    constexpr int shift = 3;
    bool found = false;
    for (auto& one : registers) {
      if (std::bit_cast<address>(one) >> (address_bits - shift) != tag_bits >> address_bits) continue;
      one -= static_cast<typename Registers::value_type>(tag_bits >> shift);
      found = true;
    }
    return found;
  }

  /// The untried register nearest to the place; or, if that is unknown, one that holds null or no address at all.
  template <class Registers>
  [[nodiscard]] std::size_t likeliest(Registers registers) const {
    const auto distance = [&](std::size_t i) {
      const auto value = static_cast<address>(registers[i]);
      const bool no_address = value > address_mask && value < ~address_mask;
      return std::pair((tried_ >> i & 1) != 0,
                       place_ == 0 && no_address ? 0 : std::min(place_ - value, value - place_));
    };
    std::size_t best = 0;
    for (std::size_t i = 1; i != registers.size(); ++i) best = distance(i) < distance(best) ? i : best;
    return best;
  }

  guarded_run* outer_ = innermost;
  std::byte** zeros_;
  const tag_policy* tags_;
  wild_read first_ = {};
  int tagged_reads_ = 0;
  address suspect_ = 0;  ///< What the register that is being tried held.
  int faults_ = 0;
  address instruction_ = 0;
  address place_ = 0;
  std::uint32_t tried_ = 0;  ///< A bit for each register.
  std::size_t turned_ = 0;
  address turned_from_ = 0;
  address turned_to_ = 0;
};

struct installation {
  std::size_t guards = 0;
  std::atomic<unsigned> caught = 0;
  std::array<struct sigaction, caught_signals.size()> previous = {};
};

constinit installation installed;
constinit thread_local int guards_on_thread = 0;
constinit thread_local sigset_t signals_before = {};

void pass_on(int number, siginfo_t* details, void* context) {
  const auto index = static_cast<std::size_t>(std::ranges::find(caught_signals, number) - caught_signals.begin());
  const struct sigaction& previous = installed.previous[index];
  if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) {
    // An instruction faults again when this returns.
    sigaction(number, &previous, nullptr);
    if (details->si_code <= 0) static_cast<void>(std::raise(number));
  } else if ((previous.sa_flags & SA_SIGINFO) != 0) {
    previous.sa_sigaction(number, details, context);
  } else {
    previous.sa_handler(number);
  }
}

void on_fault(int number, siginfo_t* details, void* context) {
  guarded_run* const guarded = guarded_run::innermost;
  const bool from_an_instruction = details->si_code > 0;
  // A division is ferry's business only if it may be by one of its zeros.
  const bool ours =
      guarded != nullptr && (number == SIGABRT ? guarded->has_tags() && details->si_code == SI_TKILL
                                               : from_an_instruction && (number != SIGFPE || guarded->outcome()));
  if (!ours) {
    pass_on(number, details, context);
    return;
  }
  if (number == SIGFPE || number == SIGABRT) guarded->jump();
  const address place = address_of(details->si_addr);
  mcontext_t& state = static_cast<ucontext_t*>(context)->uc_mcontext;
  if (!(guarded->has_tags() ? guarded->untag(place, state) : guarded->divert(place, state))) guarded->jump();
}

void catch_signals(unsigned wanted) {
  const auto lock = hold_off_fork();
  struct sigaction action = {};
  action.sa_sigaction = on_fault;
  // With the signal never blocked, a jump need not restore the mask, which would cost a system call for each run.
  action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
  for (std::size_t i = 0; i != caught_signals.size(); ++i) {
    if (((wanted & ~installed.caught) >> i & 1) == 0) continue;
    sigaction(caught_signals[i], &action, &installed.previous[i]);
    // glibc fills the rest of the mask from its stack, and stale pointers in a global make arrays count as read.
    std::ranges::fill(std::span(installed.previous[i].sa_mask.__val).subspan(1), 0);
  }
  installed.caught |= wanted;
}

}  // namespace

fault_guard::fault_guard() {
  if (guards_on_thread++ != 0) return;
  // A fault with its signal blocked ends the process, whatever the handler.
  sigset_t faults;
  sigemptyset(&faults);
  for (const int number : caught_signals) sigaddset(&faults, number);
  pthread_sigmask(SIG_UNBLOCK, &faults, &signals_before);

  const auto lock = hold_off_fork();
  ++installed.guards;
}

fault_guard::~fault_guard() {
  if (zeros_ != nullptr) munmap(zeros_, fenced_bytes);
  if (--guards_on_thread != 0) return;
  if (std::ranges::any_of(caught_signals, [&](int number) { return sigismember(&signals_before, number) == 1; }))
    pthread_sigmask(SIG_SETMASK, &signals_before, nullptr);

  const auto lock = hold_off_fork();
  if (--installed.guards != 0) return;
  const unsigned caught = installed.caught.exchange(0);
  for (std::size_t i = 0; i != caught_signals.size(); ++i) {
    if ((caught >> i & 1) != 0) sigaction(caught_signals[i], &installed.previous[i], nullptr);
  }
}

bool fault_guard::has_faulted() { return guarded_run::innermost != nullptr && guarded_run::innermost->outcome(); }

std::optional<wild_read> fault_guard::run(void (*body)(const void*), const void* context, const tag_policy* tags) {
  const unsigned wanted = tags != nullptr ? caught_with_tags : caught_with_zeros;
  if ((wanted & ~installed.caught.load(std::memory_order_acquire)) != 0) catch_signals(wanted);
  guarded_run here(zeros_, tags);
  if (sigsetjmp(here.resume, 0) != 0) return here.outcome();
  guarded_run::innermost = &here;
  try {
    body(context);
  } catch (...) {
    if (!here.outcome()) throw;
  }
  return here.outcome();
}

}  // namespace ferry::detail
