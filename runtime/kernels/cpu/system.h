/* What the thread pool needs of the operating system. */
#pragma once

#include <stdint.h>

#if defined(_WIN32)
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

typedef SRWLOCK Lock;
typedef CONDITION_VARIABLE Condition;
#define UNLOCKED SRWLOCK_INIT
#define NO_WAITERS CONDITION_VARIABLE_INIT
/* It is what a thread's function returns. Only 32-bit Windows has several calling conventions. */
typedef DWORD ThreadResult;

static void lock(Lock *held) { AcquireSRWLockExclusive(held); }
static void unlock(Lock *held) { ReleaseSRWLockExclusive(held); }
static void wait_for(Condition *condition, Lock *held) {
    SleepConditionVariableSRW(condition, held, INFINITE, 0);
}
static void wake_all(Condition *condition) { WakeAllConditionVariable(condition); }
static void yield_core(void) { SwitchToThread(); }
static void after_fork(void (*reset)(void)) {}

static int start_thread(ThreadResult (*run)(void *), void *argument) {
    HANDLE thread = CreateThread(NULL, 0, run, argument, 0, NULL);
    if (thread) CloseHandle(thread);
    return thread != NULL;
}

static int64_t nanoseconds(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return (int64_t)(ticks.QuadPart * (1e9 / rate.QuadPart));
}

#else
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

typedef pthread_mutex_t Lock;
typedef pthread_cond_t Condition;
#define UNLOCKED PTHREAD_MUTEX_INITIALIZER
#define NO_WAITERS PTHREAD_COND_INITIALIZER
typedef void *ThreadResult;

static void lock(Lock *held) { pthread_mutex_lock(held); }
static void unlock(Lock *held) { pthread_mutex_unlock(held); }
static void wait_for(Condition *condition, Lock *held) { pthread_cond_wait(condition, held); }
static void wake_all(Condition *condition) { pthread_cond_broadcast(condition); }
static void yield_core(void) { sched_yield(); }
static void after_fork(void (*reset)(void)) { pthread_atfork(NULL, NULL, reset); }

static int start_thread(ThreadResult (*run)(void *), void *argument) {
    /* Signals are for Python's main thread. */
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failed = pthread_create(&thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!failed) pthread_detach(thread);
    return !failed;
}

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}
#endif
