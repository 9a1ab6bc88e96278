"""Labels, and how well answers agree with them."""
