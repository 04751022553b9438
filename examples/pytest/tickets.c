/* Numbered tickets, with nothing to stop two threads from taking the same one. */
static int sold;

int sell_ticket(void)
{
    int ticket = sold + 1;
    sold = ticket;
    return ticket;
}
