"""The program inside the seal. It needs only NumPy, Gymnasium and cloudpickle."""
