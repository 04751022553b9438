/* A detached thread hashes a few blocks. main allows it 2 ms, then returns into OpenSSL's cleanup.
 */
#include "scenarios/model.h"

#include <openssl/evp.h>
#include <unistd.h>

static void hash_block(void)
{
    unsigned char block[64] = {0}, digest[EVP_MAX_MD_SIZE];
    /* A refusal during exit would be in order; a crash is not. */
    EVP_Digest(block, sizeof block, digest, NULL, EVP_sha256(), NULL);
}

static void *hash_blocks(void *unused)
{
    for (int i = 0; i < 5; i++)
        hash_block();
    return unused;
}

int main(void)
{
    hash_block();
    pthread_detach(start_thread(hash_blocks, NULL));
    usleep(2000);
    return 0;
}
