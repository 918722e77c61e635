"""The Gibbs step, and the driver that runs every chain."""
