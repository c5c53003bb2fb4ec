#include "trapper/turns.h"

#include <linux/futex.h>
#include <linux/time_types.h>

#define SLICE_NS 2000000
/* Counted in slices, so that time spent suspended does not count. */
#define MAX_SLICES_IN_CALL (TRAP_LONGEST_CALL_SECONDS * 1000000000LL / SLICE_NS)

enum state {
    STATE_AWAY,
    STATE_QUEUED,
    STATE_RUNNING,
    STATE_IN_CALL,
};

struct member {
    uint32_t tid;     /* 0 in a free entry */
    uint32_t wakings; /* a futex */
    enum state state;
    bool is_asked, has_signal;
    struct member *next; /* in the queue */
};

static struct member members[MAX_TURN_THREADS];
static uint16_t member_indexes[MAX_TIDS];

static struct turns {
    struct spin_lock lock;
    uint32_t member_end, population;
    uint32_t present;      /* those that are running or in a call; a futex */
    struct member *holder; /* NULL while threads run freely */
    struct member *first, *last;
    uint32_t queued, unused_turns;
    bool has_begun; /* the holder is awake, and alone */
    bool are_over;
} turns;

static struct member *find_caller(void)
{
    if (!LOAD(turns.population) || LOAD(turns.are_over))
        return 0;
    uint32_t tid = own_tid();
    struct member *member = &members[member_indexes[tid]];
    return member->tid == tid ? member : 0;
}

static void wake(struct member *member)
{
    STORE(member->wakings, member->wakings + 1);
    system_futex((uint64_t)&member->wakings, FUTEX_WAKE_PRIVATE, 1, 0);
}

/* Unlocks meanwhile. True if a slice has passed. */
static bool sleep_on(const uint32_t *word, bool is_timed)
{
    struct __kernel_timespec slice = {0, SLICE_NS};
    uint32_t value = *word;
    spin_unlock(&turns.lock);
    long result =
        system_futex((uint64_t)word, FUTEX_WAIT_PRIVATE, value, is_timed ? (uint64_t)&slice : 0);
    spin_lock(&turns.lock);
    return result == -ETIMEDOUT;
}

/*
 * A signal is dropped while another of its number is pending. A fault then only comes again, where
 * a SIGSYS would take a system call with it.
 */
static void ask(struct member *member)
{
    if (member->state == STATE_RUNNING && !member->is_asked) {
        STORE(member->has_signal, true);
        system_call(__NR_rt_tgsigqueueinfo, system_call(__NR_getpid, 0, 0, 0, 0), member->tid,
                    SIGSEGV, (uint64_t) & (struct details){SIGSEGV, .code = SI_QUEUE});
    }
    STORE(member->is_asked, true);
}

/* Past RLIMIT_SIGPENDING, the kernel leaves out the details. */
static bool is_request(const struct details *details)
{
    return details->signal == SIGSEGV && (details->code == SI_QUEUE || details->code == SI_USER) &&
           !details->address;
}

/* It would interrupt a system call, or outlive an exec. */
static void discard_signal(struct member *self)
{
    uint64_t set = SIGNAL_BIT(SIGSEGV);
    struct __kernel_timespec no_time = {0};
    struct details details = {0};
    if (__atomic_exchange_n(&self->has_signal, false, __ATOMIC_SEQ_CST) &&
        system_call(__NR_rt_sigtimedwait, (uint64_t)&set, (uint64_t)&details, (uint64_t)&no_time,
                    sizeof set) == SIGSEGV &&
        !is_request(&details))
        signals_raise_again(&details, false);
}

bool turns_claim_signal(const struct details *details)
{
    /* It may come after the end. */
    struct member *self = is_request(details) ? &members[member_indexes[own_tid()]] : 0;
    return self && __atomic_exchange_n(&self->has_signal, false, __ATOMIC_SEQ_CST);
}

/* After each slice of waiting. The call may itself be waiting for a thread that it holds up. */
static void watch_calls(uint32_t *slices)
{
    bool is_held_up = false;
    for (const struct member *member = members; member < members + turns.member_end; member++)
        is_held_up |= member->state == STATE_IN_CALL && member->is_asked;
    *slices = is_held_up ? *slices + 1 : 0;
    if (*slices < MAX_SLICES_IN_CALL)
        return;
    spin_unlock(&turns.lock);
    life_lift(NOTICE_LONG_CALL);
    spin_lock(&turns.lock);
}

static void admit(struct member *member)
{
    member->state = STATE_RUNNING;
    turns.present++;
}

static void admit_first(void)
{
    struct member *member = turns.first;
    turns.first = member->next;
    turns.queued--;
    admit(member);
    wake(member);
}

static void let_all_run(void)
{
    turns.holder = 0;
    while (turns.first)
        admit_first();
}

static void pass_turn(void)
{
    turns.has_begun = false;
    if (!turns.first || turns.unused_turns > turns.queued) {
        let_all_run();
        return;
    }
    turns.unused_turns++;
    turns.holder = turns.first;
    admit_first();
    /* The first in the queue times the slice. */
    if (turns.first)
        wake(turns.first);
}

static void leave(struct member *self)
{
    self->state = STATE_AWAY;
    self->is_asked = false;
    turns.present--;
    discard_signal(self);
    if (turns.holder == self)
        pass_turn();
    else if (turns.holder && turns.present == 1)
        system_futex((uint64_t)&turns.present, FUTEX_WAKE_PRIVATE, 1, 0);
}

static void enter(struct member *self)
{
    if (!turns.holder) {
        admit(self);
        return;
    }
    self->state = STATE_QUEUED;
    self->next = 0;
    *(turns.first ? &turns.last->next : &turns.first) = self;
    turns.last = self;
    turns.queued++;
    for (uint32_t slices = 0; self->state == STATE_QUEUED;) {
        if (!sleep_on(&self->wakings, turns.first == self) || turns.first != self)
            continue;
        /* Not before it has woken, or on a busy machine no thread would get anywhere. */
        if (turns.has_begun)
            ask(turns.holder);
        watch_calls(&slices);
    }
    turns.has_begun |= turns.holder == self;
}

static void stop_others(struct member *self)
{
    turns.holder = self;
    for (struct member *member = members; turns.present > 1 && member < members + turns.member_end;
         member++)
        if (member != self && member->state >= STATE_RUNNING)
            ask(member);
    for (uint32_t slices = 0; turns.present > 1 && !turns.are_over;)
        if (sleep_on(&turns.present, true))
            watch_calls(&slices);
    turns.has_begun = true;
}

/* The caller's entry, with the lock held; or NULL. */
static struct member *lock_for_caller(void)
{
    struct member *self = find_caller();
    if (self)
        spin_lock(&turns.lock);
    return self;
}

void turns_take(void)
{
    struct member *self = lock_for_caller();
    if (!self)
        return;
    while (turns.holder != self && !turns.are_over) {
        if (turns.holder) {
            leave(self);
            enter(self);
        } else {
            stop_others(self);
        }
    }
    turns.unused_turns = 0;
    spin_unlock(&turns.lock);
}

void turns_offer(void)
{
    struct member *self = lock_for_caller();
    if (!self)
        return;
    while (self->is_asked) {
        leave(self);
        enter(self);
    }
    spin_unlock(&turns.lock);
}

static void change_state(void (*change)(struct member *self), enum state from)
{
    struct member *self = lock_for_caller();
    if (!self)
        return;
    if (self->state == from)
        change(self);
    spin_unlock(&turns.lock);
}

static void begin_call(struct member *self)
{
    self->state = STATE_IN_CALL;
    discard_signal(self);
}

static void end_call(struct member *self)
{
    self->state = STATE_RUNNING;
}

static void remove_member(struct member *self)
{
    leave(self);
    self->tid = 0;
    turns_expect_threads(-1);
}

void turns_go_away(void)
{
    change_state(leave, STATE_RUNNING);
}

void turns_come_back(void)
{
    change_state(enter, STATE_AWAY);
}

void turns_begin_call(void)
{
    change_state(begin_call, STATE_RUNNING);
}

void turns_end_call(void)
{
    change_state(end_call, STATE_IN_CALL);
}

void turns_remove_thread(void)
{
    change_state(remove_member, STATE_RUNNING);
}

bool turns_add_thread(void)
{
    if (trapper.key)
        return true;
    spin_lock(&turns.lock);
    uint32_t index = 0;
    while (index < turns.member_end && members[index].tid)
        index++;
    if (index < MAX_TURN_THREADS) {
        turns.member_end += index == turns.member_end;
        members[index] = (struct member){.tid = own_tid()};
        member_indexes[members[index].tid] = index;
        enter(&members[index]);
    }
    spin_unlock(&turns.lock);
    return index < MAX_TURN_THREADS;
}

void turns_start(void)
{
    __builtin_memset(members, 0, turns.member_end * sizeof *members);
    turns = (struct turns){.population = !trapper.key, .are_over = trapper.is_lifted};
    turns_add_thread();
}

void turns_expect_threads(int change)
{
    if (!trapper.key)
        __atomic_add_fetch(&turns.population, change, __ATOMIC_SEQ_CST);
}

bool turns_are_for_one_thread(void)
{
    return LOAD(turns.population) == 1;
}

bool turns_include_caller(void)
{
    return find_caller();
}

void turns_end(void)
{
    spin_lock(&turns.lock);
    STORE(turns.are_over, true);
    let_all_run();
    spin_unlock(&turns.lock);
}
