# The assembler embeds these, so the compiler's own list of dependencies lacks them.
$(call objects,reports/html.c): reports/page.css reports/page.js
