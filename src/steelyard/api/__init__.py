"""What users do with Steelyard, put together from the layers below. The command line shares it."""
