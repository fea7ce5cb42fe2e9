"""One function per use: schema -> core -> storage -> schema. `registry` lists them."""
