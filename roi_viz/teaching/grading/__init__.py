"""`check_implementation`: runs a student's function on seeded cases, and names its mistakes."""
