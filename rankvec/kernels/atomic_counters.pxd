# Counters that threads wait on. A waiting thread spins briefly, and then sleeps to release its core.

from libc.stdint cimport int64_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec


cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_cond_t:
        pass
    int pthread_mutex_init(pthread_mutex_t*, void*)
    int pthread_mutex_lock(pthread_mutex_t*)
    int pthread_mutex_unlock(pthread_mutex_t*)
    int pthread_cond_init(pthread_cond_t*, void*)
    int pthread_cond_wait(pthread_cond_t*, pthread_mutex_t*)
    int pthread_cond_broadcast(pthread_cond_t*)


cdef extern from * nogil:
    int SEQ_CST "__ATOMIC_SEQ_CST"
    int64_t atomic_load "__atomic_load_n"(int64_t*, int)
    int64_t atomic_add "__atomic_add_fetch"(int64_t*, int64_t, int)


cdef enum:
    SPIN_NANOSECONDS = 200_000


cdef struct Counter:
    int64_t value
    char padding[120]  # to two cache lines, against false sharing


cdef struct Waiters:
    int64_t sleeper_count, is_stopped
    int64_t sleep_nanoseconds  # summed over all threads
    pthread_mutex_t lock
    pthread_cond_t condition


cdef inline void init_waiters(Waiters* waiters) noexcept nogil:
    pthread_mutex_init(&waiters.lock, NULL)
    pthread_cond_init(&waiters.condition, NULL)


cdef inline int64_t read_nanoseconds() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return now.tv_sec * 1_000_000_000LL + now.tv_nsec


cdef inline void increase_counter(Waiters* waiters, int64_t* counter, int64_t amount) noexcept nogil:
    atomic_add(counter, amount, SEQ_CST)
    if atomic_load(&waiters.sleeper_count, SEQ_CST):
        pthread_mutex_lock(&waiters.lock)
        pthread_mutex_unlock(&waiters.lock)
        pthread_cond_broadcast(&waiters.condition)


cdef inline bint wait_for_counter(Waiters* waiters, int64_t* counter, int64_t value) noexcept nogil:
    """Returns True when `counter` reaches `value`, or False if the run is stopped first."""
    if atomic_load(counter, SEQ_CST) >= value:
        return True
    cdef int64_t start_time = read_nanoseconds()
    while read_nanoseconds() - start_time < SPIN_NANOSECONDS:
        if atomic_load(counter, SEQ_CST) >= value:
            return True
    pthread_mutex_lock(&waiters.lock)
    atomic_add(&waiters.sleeper_count, 1, SEQ_CST)
    while atomic_load(counter, SEQ_CST) < value and not atomic_load(&waiters.is_stopped, SEQ_CST):
        pthread_cond_wait(&waiters.condition, &waiters.lock)
    atomic_add(&waiters.sleeper_count, -1, SEQ_CST)
    waiters.sleep_nanoseconds += read_nanoseconds() - start_time
    pthread_mutex_unlock(&waiters.lock)
    return atomic_load(counter, SEQ_CST) >= value
