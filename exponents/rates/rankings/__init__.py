"""Error exponents of spanning trees under other scores, and with required or forbidden edges."""
