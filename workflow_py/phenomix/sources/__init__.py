"""From a hospital's own tables to events and labels. Each format describes its tables; one path reads them all."""
