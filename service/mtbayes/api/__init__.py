"""HTTP: routes that only translate, and what guards them."""
