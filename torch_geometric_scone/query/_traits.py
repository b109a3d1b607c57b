r"""What people can declare of a relation."""

SYMMETRIC, SINGLE_VALUED, COMPLETE = TRAITS = (
    'symmetric',
    'single-valued',
    'complete',
)
