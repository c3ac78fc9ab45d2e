"""Setting JAX up for the machine: devices, the formulation, the compiler and memory."""
