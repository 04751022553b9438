/*
 * bug: atomicity, with a data race: a fee is taken without the account's lock, and undoes a deposit
 * functions: charge_fee
 * flags: -O0
 */
#include "../testing.h"

struct account {
    pthread_mutex_t lock;
    long cents;
};

static void deposit(struct account *account, long cents)
{
    pthread_mutex_lock(&account->lock);
    account->cents += cents;
    pthread_mutex_unlock(&account->lock);
}

static void charge_fee(struct account *account, long cents)
{
#ifdef FIXED
    deposit(account, -cents);
#else
    account->cents -= cents;
#endif
}

static void *run_billing(void *account)
{
    other_work(20);
    charge_fee(account, 150);
    return NULL;
}

static void *run_payroll(void *account)
{
    other_work(150);
    deposit(account, 5000);
    return NULL;
}

int main(void)
{
    struct account account = {PTHREAD_MUTEX_INITIALIZER, 1000};
    pthread_t billing = start_thread(run_billing, &account);
    pthread_t payroll = start_thread(run_payroll, &account);
    join_thread(billing);
    join_thread(payroll);
    CHECK(account.cents == 5850);
}
