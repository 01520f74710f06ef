#include "launcher/filter.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/syscalls.h"
#include "wire/fd.h"

#define IS(argument, value)                                                                        \
    {                                                                                              \
        argument, SCMP_CMP_EQ, value                                                               \
    }
#define ABOVE(argument, value)                                                                     \
    {                                                                                              \
        argument, SCMP_CMP_GT, value                                                               \
    }
#define HAS(argument, bits)                                                                        \
    {                                                                                              \
        argument, SCMP_CMP_MASKED_EQ, bits, bits                                                   \
    }
/* The kernel reads only these bits, so the others must not hide a value. */
#define MASKED(argument, mask, value)                                                              \
    {                                                                                              \
        argument, SCMP_CMP_MASKED_EQ, mask, value                                                  \
    }

enum {
    SYSCALL_NUMBER_MAX = 1024
};

typedef struct sock_filter Instruction;

/* A call that meets the conditions returns `number` at once; 0 feigns success. */
typedef struct {
    const char *call;
    int number;
    struct scmp_arg_cmp conditions[2];
} Exception;

/* How a filter differs from the usual one. */
typedef struct {
    bool one_id, without_set_id, containers, without_cgroup_namespaces;
} Variant;

typedef struct {
    scmp_filter_ctx context;
    int failure; /* the first, as a negative errno */
} Compiler;

static const Exception general_exceptions[] = {
    {"ioctl", EPERM, {MASKED(1, UINT32_MAX, TIOCSTI)}},
    {"ioctl", EPERM, {MASKED(1, UINT32_MAX, TIOCLINUX)}},
    {"unshare", EPERM, {HAS(0, CLONE_NEWUSER)}},
    {"clone", EPERM, {HAS(0, CLONE_NEWUSER)}}, /* the other namespaces need a capability */
    {"socketpair", EAFNOSUPPORT, {ABOVE(0, AF_UNIX)}},
    /* These would flush the whole host. An overlay's upper is synced when its sandbox stops. */
    {"sync", 0},
    {"syncfs", 0},
    {0},
};

static const Exception one_id_exceptions[] = {
    {"chown"},    {"lchown"},   {"fchown"},    {"fchownat"},  {"setuid"},    {"setgid"},
    {"setreuid"}, {"setregid"}, {"setresuid"}, {"setresgid"}, {"setgroups"}, {0},
};

/* With one, a guest could mount any hierarchy of v1, also those where it has hutchd's own cgroup.
 */
static const Exception cgroup_namespace_exceptions[] = {
    {"unshare", EPERM, {HAS(0, CLONE_NEWCGROUP)}},
    {"clone", EPERM, {HAS(0, CLONE_NEWCGROUP)}},
    {0},
};

/* Where each call that can give a file its mode takes that. openat2() hides it in a struct. */
static const struct {
    const char *call;
    unsigned argument;
} mode_arguments[] = {
    {"chmod", 1}, {"fchmod", 1}, {"fchmodat", 2}, {"fchmodat2", 2}, {"creat", 1},
    {"open", 2},  {"openat", 3}, {"mknod", 1},    {"mknodat", 2},
};

static void add_exception(Compiler *compiler, const Exception *exception)
{
    /* A call that this architecture or libseccomp does not know is not allowed either. */
    int number = seccomp_syscall_resolve_name(exception->call);
    const struct scmp_arg_cmp *conditions = exception->conditions;
    unsigned count = !!conditions[0].op + !!conditions[1].op;
    if (number >= 0 && compiler->failure == 0)
        compiler->failure = seccomp_rule_add_array(
            compiler->context, SCMP_ACT_ERRNO(exception->number), number, count, conditions);
}

#define EXCEPT(compiler, ...) add_exception(compiler, &(Exception){__VA_ARGS__})

static void add_exceptions(Compiler *compiler, const Exception *exceptions)
{
    for (; exceptions->call; exceptions++)
        add_exception(compiler, exceptions);
}

/* Leaves Unix sockets, TCP, UDP, ping and the netlink that lists interfaces and sockets. The rest
 * is little-used kernel code, which asking for would even load. */
static void restrict_sockets(Compiler *compiler, bool netfilter)
{
    static const int internet[] = {AF_INET, AF_INET6};
    static const int type_mask = 0xf;
    EXCEPT(compiler, "socket", EAFNOSUPPORT, {ABOVE(0, AF_NETLINK)});
    for (int family = AF_INET + 1; family < AF_NETLINK; family++)
        if (family != AF_INET6)
            EXCEPT(compiler, "socket", EAFNOSUPPORT, {IS(0, family)});
    for (size_t i = 0; i < G_N_ELEMENTS(internet); i++) {
        EXCEPT(compiler, "socket", EPROTONOSUPPORT, {IS(0, internet[i]), ABOVE(2, IPPROTO_ICMPV6)});
        for (int type = SOCK_RDM; type <= SOCK_PACKET; type++)
            EXCEPT(compiler, "socket", EPROTONOSUPPORT,
                   {IS(0, internet[i]), MASKED(1, type_mask, type)});
    }
    int last = netfilter ? NETLINK_NETFILTER : NETLINK_SOCK_DIAG;
    EXCEPT(compiler, "socket", EPROTONOSUPPORT, {IS(0, AF_NETLINK), ABOVE(2, last)});
    /* The kernel ignores the upper half, but the rule above has refused all that have one. */
    for (int protocol = NETLINK_SOCK_DIAG + 1; protocol < last; protocol++)
        EXCEPT(compiler, "socket", EPROTONOSUPPORT, {IS(0, AF_NETLINK), IS(2, protocol)});
}

static void forbid_set_id(Compiler *compiler)
{
    for (size_t i = 0; i < G_N_ELEMENTS(mode_arguments); i++) {
        EXCEPT(compiler, mode_arguments[i].call, EPERM, {HAS(mode_arguments[i].argument, S_ISUID)});
        EXCEPT(compiler, mode_arguments[i].call, EPERM, {HAS(mode_arguments[i].argument, S_ISGID)});
    }
    EXCEPT(compiler, "openat2", ENOSYS);
}

/* The program first checks the architecture, and then allows all that is no exception. */
static GArray *compile_exceptions(Variant variant, GError **error)
{
    Compiler compiler = {.context = seccomp_init(SCMP_ACT_ALLOW)};
    compiler.failure =
        seccomp_attr_set(compiler.context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS));
    add_exceptions(&compiler, general_exceptions);
    restrict_sockets(&compiler, variant.containers);
    if (variant.without_cgroup_namespaces)
        add_exceptions(&compiler, cgroup_namespace_exceptions);
    if (variant.one_id)
        add_exceptions(&compiler, one_id_exceptions);
    if (variant.without_set_id)
        forbid_set_id(&compiler);
    auto_fd file = memfd_create("seccomp", MFD_CLOEXEC);
    int failure = compiler.failure ? compiler.failure : seccomp_export_bpf(compiler.context, file);
    seccomp_release(compiler.context);
    g_autofree char *bytes = NULL;
    size_t size = 0;
    if (failure)
        return fail_null(error, ERROR_UNSUPPORTED, "cannot compile a seccomp filter: %s",
                         g_strerror(-failure));
    if (!g_file_get_contents(fd_path(file).text, &bytes, &size, error))
        return NULL;
    GArray *program = g_array_new(false, false, sizeof(Instruction));
    return g_array_append_vals(program, bytes, size / sizeof(Instruction));
}

static void emit(GArray *program, Instruction instruction)
{
    g_array_append_val(program, instruction);
}

/* Where the program would allow a call, it goes on to what is appended next. */
static void continue_instead_of_allowing(GArray *program)
{
    for (unsigned i = 0; i < program->len; i++) {
        Instruction *instruction = &g_array_index(program, Instruction, i);
        if (instruction->code == (BPF_RET | BPF_K) && instruction->k == SECCOMP_RET_ALLOW)
            *instruction = (Instruction)BPF_STMT(BPF_JMP | BPF_JA, program->len - i - 1);
    }
}

static void allow(bool *allowed, const char *const *calls)
{
    for (; *calls; calls++) {
        int number = seccomp_syscall_resolve_name(*calls);
        if (number >= 0 && number < SYSCALL_NUMBER_MAX)
            allowed[number] = true;
    }
}

static uint32_t verdict_on(bool allowed)
{
    return allowed ? SECCOMP_RET_ALLOW : SECCOMP_RET_ERRNO | ENOSYS;
}

/* A binary search among `count` runs of numbers that are allowed and denied in turn. `starts` has
 * the first number of each. */
static void emit_search(GArray *program, const bool *allowed, const unsigned *starts,
                        unsigned count)
{
    if (count == 1) {
        emit(program, (Instruction)BPF_STMT(BPF_RET | BPF_K, verdict_on(allowed[*starts])));
        return;
    }
    unsigned half = count / 2;
    unsigned lower_length = 2 * half - 1;
    g_assert(lower_length <= UINT8_MAX);
    emit(program, (Instruction)BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, starts[half], lower_length, 0));
    emit_search(program, allowed, starts, half);
    emit_search(program, allowed, starts + half, count - half);
}

/* Each sandbox pays for the kernel's compiling of its filter, and for its trying it on every
 * number. libseccomp would test each number in turn, which makes both several times as long. */
static void append_allow_list(GArray *program, bool containers)
{
    bool allowed[SYSCALL_NUMBER_MAX + 1] = {false};
    allow(allowed, allowed_syscalls);
    if (containers)
        allow(allowed, container_syscalls);
    unsigned starts[SYSCALL_NUMBER_MAX + 1];
    unsigned count = 0;
    for (unsigned number = 0; number <= SYSCALL_NUMBER_MAX; number++)
        if (number == 0 || allowed[number] != allowed[number - 1])
            starts[count++] = number;
    emit(program,
         (Instruction)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)));
    emit_search(program, allowed, starts, count);
}

static GArray *compile(Variant variant, GError **error)
{
    GArray *program = compile_exceptions(variant, error);
    if (program) {
        continue_instead_of_allowing(program);
        append_allow_list(program, variant.containers);
    }
    return program;
}

bool filters_compile(Filters *filters, bool one_id, GError **error)
{
    return (filters->usual = compile((Variant){one_id}, error)) &&
           (filters->without_set_id = compile((Variant){one_id, .without_set_id = true}, error));
}

void filters_clear(Filters *filters)
{
    g_array_unref(filters->usual);
    g_array_unref(filters->without_set_id);
}

static bool apply(const GArray *chosen, GError **error)
{
    struct sock_fprog program = {chosen->len, (Instruction *)chosen->data};
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0 ||
           fail_errno(error, "cannot apply the seccomp filter");
}

bool filters_apply(const Filters *filters, bool set_id, GError **error)
{
    return apply(set_id ? filters->usual : filters->without_set_id, error);
}

bool filter_apply_for_containers(bool cgroup_namespaces, GError **error)
{
    Variant variant = {.containers = true, .without_cgroup_namespaces = !cgroup_namespaces};
    g_autoptr(GArray) program = compile(variant, error);
    return program && apply(program, error);
}
