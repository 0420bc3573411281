package recsaw.hadoop.streaming;

import org.apache.hadoop.io.Text;
import org.apache.hadoop.streaming.io.IdentifierResolver;

/** Connects every command of a job through {@link CommandInput} and {@link CommandOutput}. */
public final class Resolver extends IdentifierResolver {
  @Override
  public void resolve(String identifier) {
    setInputWriterClass(CommandInput.class);
    setOutputReaderClass(CommandOutput.class);
    setOutputKeyClass(Text.class);
    setOutputValueClass(Text.class);
  }
}
