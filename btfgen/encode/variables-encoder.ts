// Settles which global variables are stored, and encodes them for `.sites`.

import { compareText } from '../../src/base/text';
import { STB_LOCAL, STT_OBJECT } from '../../src/elf/symbols';
import { encodeVariables } from '../../src/sites/sites-file/variables';
import { ProgramImports } from '../image/imports';
import type { MappedImage } from '../image/mapped-image';
import type { ScannedVariable } from '../scan/results';
import type { TypeTable } from '../types/type-table';

/** Further symbols of a variable, such as `jiffies`, which only the linker defines. */
function aliasesOf(image: MappedImage, types: TypeTable, variables: readonly ScannedVariable[]): ScannedVariable[] {
  const { symbols } = image;
  const byAddress = new Map(variables.filter(({ isExternal }) => isExternal).map((each) => [each.address, each]));
  const aliases: ScannedVariable[] = [];
  for (let index = 1; index < symbols.count; index++) {
    if (symbols.type(index) !== STT_OBJECT || symbols.binding(index) === STB_LOCAL) continue;
    const variable = byAddress.get(image.offsetOf(index));
    if (variable === undefined || symbols.isNamed(index, variable.name)) continue;
    const [name, size] = [symbols.name(index).replace(/@.*/, ''), symbols.size(index)];
    if (!/^_[ZR]/.test(name) && (size === 0 || size === types.sizeOf(variable.type)))
      aliases.push({ ...variable, name });
  }
  return aliases;
}

/** Each once, though many units may define it, in an order that does not depend on the threads. */
function inOrder(variables: readonly ScannedVariable[]): ScannedVariable[] {
  return [...variables]
    .sort((left, right) => left.address - right.address || compareText(left.name, right.name) || left.unit - right.unit)
    .filter(({ address, name }, index, all) => address !== all[index - 1]?.address || name !== all[index - 1].name);
}

export function storedVariables(
  image: MappedImage,
  types: TypeTable,
  found: readonly ScannedVariable[],
): ScannedVariable[] {
  const described = inOrder(found);
  return inOrder([...described, ...aliasesOf(image, types, described)]);
}

export function variablesField(
  image: MappedImage,
  variables: readonly ScannedVariable[],
  typeIds: readonly number[],
): Uint8Array {
  // A program may have its own copy of a library's variable. The library then uses that one too, through its GOT.
  const slots = image.kind === 'program' ? new ProgramImports(image).slotsOfOwnSymbols() : null;
  return encodeVariables(
    variables.map(({ name, file, address, isExternal }, index) => {
      const slot = slots?.get(address);
      return {
        name,
        file,
        isExternal,
        typeId: typeIds[index],
        offset: slot ?? address,
        isIndirect: slot !== undefined,
      };
    }),
  );
}
