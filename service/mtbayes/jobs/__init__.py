"""Operations run in the background. The store holds their state; a queue only says who runs what."""
