#include "tiny_test.h"

int main(void)
{
    tiny_test();
}
