/* Ask llama.cpp about each text on standard input, which ends at a zero byte.
 *
 *     llama_cpp ids|logits MODEL
 *
 * prints a line for each: its ids, or the logits after its last. */
#include <llama.h>
#include <stdlib.h>
#include <string.h>

int main(int count, char **words) {
    struct llama_model_params options = llama_model_default_params();
    options.vocab_only = !strcmp(words[1], "ids");
    struct llama_model *model = llama_model_load_from_file(words[2], options);
    if (!model) return 1;
    const struct llama_vocab *vocab = llama_model_get_vocab(model);
    char *text = NULL;
    size_t room = 0;
    while (getdelim(&text, &room, 0, stdin) > 0) {
        llama_token ids[512];
        int n = llama_tokenize(vocab, text, (int)strlen(text), ids, 512, true, true);
        if (options.vocab_only) {
            for (int i = 0; i < n; i++) printf("%d ", ids[i]);
        } else {
            struct llama_context_params settings = llama_context_default_params();
            settings.type_k = settings.type_v = GGML_TYPE_F32;
            settings.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
            settings.n_threads = settings.n_threads_batch = 1;
            struct llama_context *context = llama_init_from_model(model, settings);
            if (!context || llama_decode(context, llama_batch_get_one(ids, n))) return 1;
            for (int i = 0; i < llama_vocab_n_tokens(vocab); i++)
                printf("%f ", llama_get_logits_ith(context, -1)[i]);
            llama_free(context);
        }
        puts("");
    }
}
