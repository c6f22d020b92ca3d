/* A library whose every entry point hands its arguments to ptxlab, and then does as it is told.
   ptxlab/hosting/channel.py is the other end. entries.h has an ENTRY or an ALIAS for each name. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* Integers and pointers are all passed alike, so twelve words cover any entry point's arguments. */
typedef uint64_t word;
#define WORDS word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l

enum { RETURN, READ, WRITE, MEASURE, PRINT, FIND, CALL };
enum { NOT_INITIALIZED = 3, FAILED = 125 };

struct request { char name[64]; word thread, arguments[12]; };
struct order { word what, address, size, arguments[6]; };

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static int channel = -1, is_forked;

static void fail(const char *why) {
  fprintf(stderr, "ptxlab: %s\n", why);
  _exit(FAILED);
}

static void transfer(void *bytes, size_t size, int outwards) {
  while (size) {
    ssize_t done = outwards ? send(channel, bytes, size, MSG_NOSIGNAL) : recv(channel, bytes, size, MSG_WAITALL);
    if (done < 0 && errno == EINTR) continue;
    if (done < 0 && errno == EFAULT) raise(SIGSEGV); /* as a driver's own copy would */
    if (done <= 0) fail("the program has lost its connection to the device");
    bytes = (char *)bytes + done, size -= done;
  }
}

/* As under CUDA, the child of a process that has used the device cannot use it. */
static void after_fork(void) {
  if (!is_forked) close(channel);
  is_forked = 1;
}

/* Each process makes a channel of its own, and sends one end through the socket that it inherited. */
static void open_channel(void) {
  const char *given = getenv("PTXLAB_DOOR");
  int door, ends[2];
  unsigned long long inode;
  struct stat status;
  if (!given || sscanf(given, "%d:%llu", &door, &inode) != 2 || fstat(door, &status) || status.st_ino != inode)
    fail("this process did not inherit the descriptor in PTXLAB_DOOR; put `ptxlab exec` directly before it");
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) fail("no file descriptor is left");
  char version = PROTOCOL;
  union { struct cmsghdr header; char bytes[CMSG_SPACE(sizeof(int))]; } rights = {
      {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
  memcpy(CMSG_DATA(&rights.header), &ends[1], sizeof(int));
  struct msghdr message = {.msg_iov = &(struct iovec){&version, 1}, .msg_iovlen = 1,
                           .msg_control = &rights, .msg_controllen = sizeof rights};
  if (TEMP_FAILURE_RETRY(sendmsg(door, &message, MSG_NOSIGNAL)) < 0) fail("the device is gone");
  close(ends[1]);
  channel = ends[0];
  pthread_atfork(0, 0, after_fork);
}

static word call(const struct order *order) {
  const word *w = order->arguments;
  return ((word(*)(word, word, word, word, word, word))order->address)(w[0], w[1], w[2], w[3], w[4], w[5]);
}

static void obey(const struct order *order) {
  char *address = (char *)order->address;
  word answer = 0;
  if (order->what == READ || order->what == WRITE) return transfer(address, order->size, order->what == READ);
  if (order->what == MEASURE) answer = strnlen(address, order->size);
  if (order->what == CALL) answer = call(order);
  if (order->what == PRINT || order->what == FIND) {
    char *text = calloc(order->size + 1, 1);
    transfer(text, order->size, 0);
    if (order->what == FIND) answer = (word)dlsym(RTLD_DEFAULT, text);
    else if (fwrite(text, 1, order->size, stdout)) fflush(stdout); /* libgomp's tests expect it before stderr */
    free(text);
  }
  transfer(&answer, sizeof answer, 1);
}

static __attribute__((noinline)) word forward(WORDS, const char *name) {
  struct request request = {"", (word)pthread_self(), {a, b, c, d, e, f, g, h, i, j, k, l}};
  struct order order;
  int saved_errno = errno;
  if (is_forked) return strncmp(name, "cudaGetError", 12) ? NOT_INITIALIZED : (word) "initialization error";
  strncpy(request.name, name, sizeof request.name - 1);
  pthread_mutex_lock(&turn);
  if (channel < 0) open_channel();
  transfer(&request, sizeof request, 1);
  while (transfer(&order, sizeof order, 0), order.what != RETURN) obey(&order);
  pthread_mutex_unlock(&turn);
  if (order.address) call(&order); /* a callback, which may itself use the device */
  errno = saved_errno;
  return order.size;
}

#define ENTRY(name) word name(WORDS) { return forward(a, b, c, d, e, f, g, h, i, j, k, l, #name); }
#define ALIAS(name, entry) word name(WORDS) __attribute__((alias(#entry)));
#include "entries.h"
