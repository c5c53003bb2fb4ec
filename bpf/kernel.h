/* The kernel structures that the programs read. libbpf relocates the fields when it loads them. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stdint.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "machine/pt_regs.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned level;
    struct upid numbers[1];
};

struct mm_struct {
    unsigned long start_stack;
};

struct return_instance {
    unsigned long stack;
    unsigned long orig_ret_vaddr;
    struct return_instance *next;
};

struct uprobe_task {
    struct return_instance *return_instances;
};

struct super_block {
    uint32_t s_dev;
    unsigned long s_magic;
};

struct inode {
    struct super_block *i_sb;
    unsigned long i_ino;
    unsigned short i_mode;
    uint32_t i_rdev;
};

struct file {
    struct inode *f_inode;
};

struct fdtable {
    unsigned max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct sigaction {
    void *sa_handler;
};

struct k_sigaction {
    struct sigaction sa;
};

struct sighand_struct {
    struct k_sigaction action[64];
};

typedef struct {
    unsigned long sig[1];
} sigset_t;

struct sched_info {
    unsigned long long run_delay;
};

struct xa_node {
    unsigned char shift;
    void *slots[64];
};

struct xarray {
    void *xa_head;
};

struct idr {
    struct xarray idr_rt;
};

struct ipc_ids {
    struct idr ipcs_idr;
};

struct ipc_namespace {
    struct ipc_ids ids[3];
    struct ns_common ns;
};

struct nsproxy {
    struct ipc_namespace *ipc_ns;
};

struct kern_ipc_perm {
    int id;
};

struct shmid_kernel { /* with CONFIG_SYSVIPC */
    struct kern_ipc_perm shm_perm;
    unsigned long shm_segsz;
};

struct task_struct {
    struct sched_info sched_info; /* with CONFIG_SCHED_INFO */
    struct mm_struct *mm;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct files_struct *files;
    struct nsproxy *nsproxy;
    struct sighand_struct *sighand;
    sigset_t blocked;
    struct uprobe_task *utask;
    void *vfork_done;
    unsigned long sas_ss_sp, sas_ss_size;
    struct thread_struct thread;
};

#pragma clang attribute pop

#define TASK_STORAGE(name, value_type)           \
    struct {                                     \
        __uint(type, BPF_MAP_TYPE_TASK_STORAGE); \
        __uint(map_flags, BPF_F_NO_PREALLOC);    \
        __type(key, int);                        \
        __type(value, value_type);               \
    } name SEC(".maps")

static __always_inline struct task_struct *current_task(void)
{
    return bpf_get_current_task_btf();
}
