/*
 * bug: reference count, two pauses: a lookup revives a font whose last owner is about to unload it
 * functions: release_font acquire_font
 * flags: -O2
 */
#include "../testing.h"

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <thread>

struct Font {
    std::atomic<int> owners{0};
    std::atomic<bool> loaded{false};
};

class Registry
{
  public:
    Font &acquire_font(const std::string &name)
    {
        std::lock_guard<std::mutex> hold(lock);
        Font &font = fonts[name];
        font.owners++;
        font.loaded = true;
        return font;
    }

    void release_font(Font &font)
    {
        if (--font.owners > 0)
            return;
        std::lock_guard<std::mutex> hold(lock);
#ifdef FIXED
        if (font.owners > 0)
            return;
#endif
        font.loaded = false;
    }

  private:
    std::mutex lock;
    std::map<std::string, Font> fonts;
};

static void draw_label(Registry &registry, long layout_work)
{
    other_work(layout_work);
    Font &font = registry.acquire_font("serif");
    CHECK(font.loaded);
    registry.release_font(font);
}

int main()
{
    Registry registry;
    std::thread title(draw_label, std::ref(registry), 200);
    std::thread legend(draw_label, std::ref(registry), 1800);
    title.join();
    legend.join();
    CHECK(registry.acquire_font("serif").owners == 1);
}
