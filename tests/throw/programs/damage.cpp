// Damages a plug-in's unwind tables in a child process, throws through it, and prints what came of
// it. Arguments: the plug-in, then the address and size of the section to damage.
#include "cases.hpp"

#include <csignal>
#include <dlfcn.h>
#include <fcntl.h>
#include <initializer_list>
#include <link.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unwind.h>

enum Ending { unharmed, fault_in_opnew = 4, fault_elsewhere };

static void on_fault(int number, siginfo_t *, void *context) {
  Dl_info info = {};
  dladdr((void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP], &info);
  bool is_ours = number != SIGVTALRM && info.dli_fname && std::strstr(info.dli_fname, "libopnew");
  _exit(is_ours ? fault_in_opnew : fault_elsewhere);
}

static void watch_for_faults() {
  static char stack[1 << 16];
  stack_t alternate = {stack, 0, sizeof stack};
  sigaltstack(&alternate, nullptr);
  struct sigaction action = {};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (int number : {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE, SIGABRT, SIGVTALRM}) {
    sigaction(number, &action, nullptr);
  }
  // A damaged table can also make an unwinder loop, or send the program to wait for ever.
  alarm(10);
  itimerval limit = {{}, {0, 50000}};
  setitimer(ITIMER_VIRTUAL, &limit, nullptr);
}

// A wrong landing pad can pass anything on. That fault is the pad's, so it is provoked here.
extern "C" void _Unwind_Resume(_Unwind_Exception *exception) {
  opaque(exception->exception_class);
  ((decltype(_Unwind_Resume) *)dlsym(RTLD_NEXT, "_Unwind_Resume"))(exception);
  std::abort();
}

CASE(every_byte, throws_fast) {
  void *library = dlopen(arguments[0], RTLD_NOW);
  link_map *map;
  dlinfo(library, RTLD_DI_LINKMAP, &map);
  auto *section = (unsigned char *)map->l_addr + std::atol(arguments[1]);
  long size = std::atol(arguments[2]), into_page = (long)section % 4096;
  mprotect(section - into_page, into_page + size, PROT_READ | PROT_WRITE);
  auto fail_and_catch = (void (*)())dlsym(library, "fail_and_catch");
  for (long offset = 0; offset < size; ++offset) {
    for (int flipped : {0x01, 0x10, 0x80, 0xff}) {
      if (fork() == 0) {
        dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
        watch_for_faults();
        section[offset] ^= flipped;
        fail_and_catch();
        _exit(unharmed);
      }
      int status;
      wait(&status);
      const char *failure = WEXITSTATUS(status) == fault_in_opnew ? "fault in opnew" : "failed";
      std::printf("%ld^%#x %s\n", offset, flipped, status == unharmed ? "unharmed" : failure);
    }
  }
}
