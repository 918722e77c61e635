"""How right `select` is with its defaults, and how right its "how sure" is."""
