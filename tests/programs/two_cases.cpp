// Two cases of one GoogleTest binary, each with a race of its own. Both end in exit status 1.
#include <gtest/gtest.h>

#include <thread>

namespace
{

volatile int stock = 2, lowest = 9;

void take_one()
{
    int left = stock;
    stock = left - 1;
}

void offer(int price)
{
    if (price < lowest)
        lowest = price;
}

} // namespace

TEST(Shop, SellsOut)
{
    std::thread first(take_one), second(take_one);
    first.join();
    second.join();
    EXPECT_EQ(stock, 0);
}

TEST(Shop, KeepsTheLowestPrice)
{
    std::thread dear(offer, 5), cheap(offer, 3);
    dear.join();
    cheap.join();
    EXPECT_EQ(lowest, 3);
}
