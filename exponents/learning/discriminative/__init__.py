"""Trees learnt to tell classes apart."""
