#include "jobs/held_signals.hpp"

namespace oomlab {

HeldSignals::HeldSignals() {
  ::sigemptyset(&held_);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    // What nohup ignores stays ignored.
    struct sigaction action{};
    if (::sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
      ::sigaddset(&held_, number);
  }
  ::pthread_sigmask(SIG_BLOCK, &held_, &before_);
}

HeldSignals::~HeldSignals() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

void HeldSignals::wait(std::chrono::milliseconds most) {
  const timespec span{most.count() / 1000, most.count() % 1000 * 1'000'000};
  if (const int number = ::sigtimedwait(&held_, nullptr, &span); number > 0) caught_ = number;
}

}  // namespace oomlab
