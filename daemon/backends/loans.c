#include "daemon/backends/loans.h"

#include <string.h>
#include <utlist.h>

#include "daemon/backends/channel.h"

struct td_loans {
    td_child *child;
    td_loan (*by_fd)[2];
    size_t capacity;
    td_loans *next;
};

/* Descriptors belong to the whole process, and so does this. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static td_loans *all;
static uint64_t last_id;

td_loans *td_loans_create(td_child *child)
{
    td_loans *loans = calloc(1, sizeof *loans);
    if (!loans)
        return NULL;
    loans->child = child;
    pthread_mutex_lock(&lock);
    LL_PREPEND(all, loans);
    pthread_mutex_unlock(&lock);
    return loans;
}

void td_loans_destroy(td_loans *loans)
{
    if (!loans)
        return;
    td_loans_reset(loans);
    pthread_mutex_lock(&lock);
    LL_DELETE(all, loans);
    pthread_mutex_unlock(&lock);
    free(loans);
}

void td_loans_reset(td_loans *loans)
{
    pthread_mutex_lock(&lock);
    free(loans->by_fd);
    loans->by_fd = NULL;
    loans->capacity = 0;
    pthread_mutex_unlock(&lock);
}

static bool make_room(td_loans *loans, size_t fd)
{
    if (fd < loans->capacity)
        return true;
    const size_t capacity = 2 * fd + 1;
    void *grown = reallocarray(loans->by_fd, capacity, sizeof *loans->by_fd);
    if (!grown)
        return false;
    loans->by_fd = grown;
    memset(loans->by_fd + loans->capacity, 0, (capacity - loans->capacity) * sizeof *loans->by_fd);
    loans->capacity = capacity;
    return true;
}

td_loan td_loan_of(td_loans *loans, int fd, bool writable)
{
    td_loan loan = {0};
    pthread_mutex_lock(&lock);
    if (make_room(loans, (size_t)fd)) {
        if (loans->by_fd[fd][writable].id == 0)
            loans->by_fd[fd][writable].id = ++last_id;
        loan = loans->by_fd[fd][writable];
    }
    pthread_mutex_unlock(&lock);
    return loan;
}

void td_loan_confirm(td_loans *loans, int fd, bool writable)
{
    pthread_mutex_lock(&lock);
    loans->by_fd[fd][writable].is_mapped = true;
    pthread_mutex_unlock(&lock);
}

void td_unshare(int fd)
{
    pthread_mutex_lock(&lock);
    for (td_loans *loans = all; loans; loans = loans->next) {
        for (int i = 0; (size_t)fd < loans->capacity && i < 2; i++) {
            td_loan *loan = &loans->by_fd[fd][i];
            if (loan->is_mapped)
                td_order_soon(loans->child, loans->child->backend.life,
                              (td_order){TD_ORDER_UNMAP, .spot = {loan->id}});
            *loan = (td_loan){0};
        }
    }
    pthread_mutex_unlock(&lock);
}
